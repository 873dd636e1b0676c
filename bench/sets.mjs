// The benchmark's models, in sets. Each has a `file`, which gives its path, and may have:
//
//   shapes     for the inputs whose sizes the file leaves open
//   pins       inputs that are fixed to a value
//   values     for the inputs that seeded noise does not suit: one value for all the elements, or a list of them
//   isOpen     it is compiled with its sizes left open, as unspool/ort would
//   tolerance  as a share of an output's largest magnitude
import { writeFileSync } from 'node:fs';
import { load, toOnnx } from '../src/node/index.ts';
import { MODELS } from './models.mjs';
import { download, ownFile, python, runTool, supply } from './supplies.mjs';

const seeded = (name) => ({
  file: () => supply(`${name}.onnx`, async (path) => writeFileSync(path, (await toOnnx(MODELS[name]())).bytes)),
});

const fromGitHub = (name, repository, commit, path) => () =>
  download(`${name}.onnx`, `https://raw.githubusercontent.com/${repository}/${commit}/${path}`);

const fromHub = (name, repository, path) => () =>
  download(`${name}.onnx`, `https://huggingface.co/${repository}/resolve/main/${path}`);

const dtln = (stage) => ({
  file: fromGitHub(
    `dtln-${stage}`,
    'breizhn/DTLN',
    '1de1f15a8b5b7e1c44905618ff2ef70ca8277fbc',
    `pretrained_model/model_${stage}.onnx`,
  ),
});

/** Quantised models amplify each runtime's rounding, so only a gross error shows. */
const QUANTISED = 0.15;

const application = (name, precision = 'float32') => ({
  file: () =>
    supply(`${name}-${precision}.tflite`, async (path) =>
      runTool(await python(), ownFile('vision.py'), name, precision, path),
    ),
  tolerance: precision === 'int8' ? QUANTISED : undefined,
});

const SENTENCES = [2, 32];

const miniLm = (name, path, tolerance) => ({
  file: fromHub(name, 'Xenova/all-MiniLM-L6-v2', path),
  shapes: { input_ids: SENTENCES, attention_mask: SENTENCES, token_type_ids: SENTENCES },
  values: { input_ids: Array.from({ length: 64 }, (_, i) => 1000 + 271 * i), attention_mask: 1, token_type_ids: 0 },
  isOpen: true,
  tolerance,
});

const whisperCaches = [0, 1, 2, 3].flatMap((layer) =>
  ['key', 'value'].flatMap((part) => [
    [`past_key_values.${layer}.decoder.${part}`, [1, 6, 32, 64]],
    [`past_key_values.${layer}.encoder.${part}`, [1, 6, 1500, 64]],
  ]),
);

/** One token, after 32 others. */
const whisperStep = (name, path, tolerance) => ({
  file: fromHub(name, 'Xenova/whisper-tiny', path),
  shapes: { input_ids: [1, 1], encoder_hidden_states: [1, 1500, 384], ...Object.fromEntries(whisperCaches) },
  values: { input_ids: 440, use_cache_branch: 1 },
  isOpen: true,
  tolerance,
});

/** The published file also gives 216 MB of attention weights, whose copying would be most of what is timed. */
const whisperEncoder = () =>
  supply('whisper-encoder.onnx', async (path) => {
    const whole = await fromHub('whisper-encoder-whole', 'Xenova/whisper-tiny', 'onnx/encoder_model.onnx')();
    writeFileSync(
      path,
      (await toOnnx(await load(whole, { outputs: ['last_hidden_state'] }), { optimize: false })).bytes,
    );
  });

/** `hosts` are those that the README gives a set's figures for. */
export const SETS = {
  streaming: {
    hosts: ['native', 'node'],
    models: {
      'lstm-step': seeded('lstm-step'),
      'amplifier-gru': seeded('amplifier-gru'),
      'custom-cell': seeded('custom-cell'),
      'silero-vad': {
        file: fromGitHub(
          'silero-vad',
          'snakers4/silero-vad',
          '806dcba3f0b5d95282d0889a074954a2f8c6397b',
          'src/silero_vad/data/silero_vad.onnx',
        ),
        shapes: { input: [1, 576], state: [2, 1, 128] },
        values: { sr: 16000 },
        pins: { sr: 16000 },
      },
      'dtln-1': dtln(1),
      'dtln-2': dtln(2),
      gtcrn: {
        file: fromGitHub(
          'gtcrn',
          'Xiaobin-Rong/gtcrn',
          '3862c44808dca492ea5a8a145d2dc2a1028d08c8',
          'stream/onnx_models/gtcrn_simple.onnx',
        ),
      },
    },
  },
  dense: {
    hosts: ['native', 'chromium'],
    models: Object.fromEntries(['lstm-batch', 'separable-cnn', 'transformer'].map((name) => [name, seeded(name)])),
  },
  vision: {
    hosts: ['native', 'chromium'],
    models: {
      'mobilenet-v2': application('MobileNetV2'),
      'mobilenet-v3-small': application('MobileNetV3Small'),
      'efficientnet-b0': application('EfficientNetB0'),
      resnet50: application('ResNet50'),
    },
  },
  'vision-int8': {
    hosts: ['native', 'chromium'],
    models: {
      'mobilenet-v2-int8': application('MobileNetV2', 'int8'),
      'resnet50-int8': application('ResNet50', 'int8'),
    },
  },
  published: {
    hosts: ['native', 'chromium'],
    models: {
      minilm: miniLm('minilm', 'onnx/model.onnx'),
      'minilm-q8': miniLm('minilm-q8', 'onnx/model_quantized.onnx', QUANTISED),
      piper: {
        file: fromHub('piper', 'rhasspy/piper-voices', 'en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx'),
        shapes: { input: [1, 31], input_lengths: [1] },
        // These scales leave out the noise, so every runtime says the same.
        values: {
          input: Array.from({ length: 31 }, (_, i) => 14 + ((17 * i) % 46)),
          input_lengths: 31,
          scales: [0, 1, 0],
        },
        isOpen: true,
        tolerance: 1e-2,
      },
      'whisper-encoder': {
        file: whisperEncoder,
        shapes: { input_features: [1, 80, 3000] },
        isOpen: true,
        tolerance: 2e-3,
      },
      'whisper-step': whisperStep('whisper-step', 'onnx/decoder_model_merged.onnx'),
      'whisper-step-q8': whisperStep('whisper-step-q8', 'onnx/decoder_model_merged_quantized.onnx', QUANTISED),
    },
  },
};
