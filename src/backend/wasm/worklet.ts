// What `worklet` adds to a module: a processor for the audio thread, and the function that makes its node.
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { checkedRate } from '../../base/sample-rates.ts';
import { quoteAll } from '../../base/text.ts';
import type { Manifest, PortInfo } from '../../runtime/manifest.ts';
import type { SoundLayout } from '../../runtime/sound/layout.ts';
import { formatDims } from '../../runtime/tensors.ts';
import { pushedInputs } from '../module/declarations.ts';
import { quote } from '../module/quote.ts';
import type { Use } from '../module/script.ts';

export const PROCESSOR_FILE = 'model.processor.mjs';

/** One channel of samples, if the port can hold that. */
function channelIn({ name, type, dims }: PortInfo, axis: number): SoundLayout['input'] | undefined {
  const isSingle = dims.every((extent, i) => i === axis || extent === 1 || typeof extent !== 'number');
  return type === 'float32' && isSingle ? { name, dims: dims.map(() => 1), axis } : undefined;
}

export function soundLayoutOf(manifest: Manifest, rate: number | undefined): SoundLayout {
  const { stream } = manifest;
  if (!stream) fail('usage', `${option('worklet')} goes with ${option('stream')}`);
  if (!rate)
    fail('usage', 'a worklet must know the rate that the model was made for', {
      hint: `Give it, as in ${option('sampleRate', 16000)}.`,
    });
  const pushed = pushedInputs(manifest, stream);
  if (pushed.length !== 1)
    fail('unsupported', `a worklet feeds one input, and the stream takes ${quoteAll(pushed.map(({ name }) => name))}`, {
      hint: `Give the others their values with ${option('pins')}, or feed them back with ${option('states')}.`,
    });
  const [timing] = stream.inputs;
  const [{ name, type, dims }] = pushed;
  const input = timing && channelIn(pushed[0], timing.axis);
  if (!input)
    fail('unsupported', `a worklet feeds samples, and '${name}' is ${type}${formatDims(dims)}`, {
      hint: `For a model of spectra, give ${option('stft')}. For one that takes a window of samples, give ${option('frames')}.`,
    });
  const { step } = timing;
  const sounds = stream.outputs.flatMap((each) => {
    const channel = 'axis' in each && each.step === step && channelIn(manifest.outputs[each.output], each.axis);
    return channel ? { ...channel, skip: each.skip } : [];
  });
  if (sounds.length > 1)
    fail('usage', `a worklet plays one output, and ${quoteAll(sounds.map((each) => each.name))} may each be sound`, {
      hint: `Choose one with ${option('outputs')}.`,
    });
  return { rate: checkedRate(rate), input, output: sounds[0], step, stepsPerCall: stream.stepsPerCall ?? 1 };
}

/** `engine` is an expression of `binary` and `weights`. The processor imports nothing, so a bundler need only copy it. */
export const processorScript = (name: string, sound: SoundLayout, engine: string, use: Use): string =>
  `registerProcessor('${name}', class extends AudioWorkletProcessor {
  constructor({ processorOptions: { binary, weights, channels } }) {
    super();
    try {
      const model = modelOn(${engine});
      const block = globalThis.renderQuantumSize ?? 128;
      const started = Array.from({ length: channels }, (_, channel) =>
        ${use('liveSound')}(model.createStream(), ${quote(sound)}, sampleRate, block, (results) => this.port.postMessage({ results, channel })));
      this.channels = started.map(([process]) => process);
      this.silence = new Float32Array(block);
      this.port.onmessage = () => {
        this.channels = undefined;
        model.dispose();
      };
      this.port.postMessage({ latency: started[0][1] / sampleRate });
    } catch ({ code, message }) {
      this.port.postMessage({ code, message });
    }
  }

  process(inputs, outputs) {
    for (let i = 0; i < this.channels?.length; i++) this.channels[i](inputs[0][i] ?? this.silence, outputs[0]?.[i]);
    return !!this.channels;
  }
});`;

/** Expressions of `files` and `onProgress`. */
interface Sources {
  readonly processor: string;
  readonly binary: string;
  /** It writes model.bin to `weights`. */
  readonly weights: string;
  readonly weightBytes: number;
}

export const nodeScript = (name: string, { output }: SoundLayout, sources: Sources, use: Use): string =>
  `export async function createNode(context, { files = {}, onProgress, channels = 1, onResults } = {}) {
  if (!context.audioWorklet) throw new ${use('UnspoolError')}('usage', 'an AudioWorklet needs a page from HTTPS or localhost');
  const weights = new Uint8Array(${sources.weightBytes});
  const [binary] = await Promise.all([${sources.binary}, (async () => ${sources.weights})(), context.audioWorklet.addModule(${sources.processor})]);
  const node = new AudioWorkletNode(context, '${name}', {
    channelCount: channels,
    channelCountMode: 'explicit',
    ${output ? 'outputChannelCount: [channels]' : 'numberOfOutputs: 0'},
    processorOptions: { binary, weights, channels },
  });
  const { latency, code, message } = await new Promise((resolve) => (node.port.onmessage = ({ data }) => resolve(data)));
  if (message) throw new ${use('UnspoolError')}(code ?? 'runtime', message);
  node.port.onmessage = ({ data }) => onResults?.(data.results, data.channel);
  return Object.assign(node, { latency }, ${use('disposable')}({ dispose: () => node.port.postMessage('dispose') }));
}`;

export const nodeDeclarations = ({ output }: SoundLayout): string => `
export interface NodeOptions extends LoadOptions {
  /** Each has a stream of its own. By default the input is mixed to one. */
  channels?: number;
  /** Hears of the outputs that are not played, as steps complete. */
  onResults?(results: Omit<StreamOutputs, ${output ? quote(output.name) : 'never'}>, channel: number): void;
}

export interface ModelNode extends AudioWorkletNode {
  /** The seconds by which what it plays lags behind what it hears. */
  readonly latency: number;
  /** Stops it for good, and frees the model. */
  dispose(): void;
  [Symbol.dispose](): void;
}

/** A node that runs the model on the audio thread, whatever the context's rate. */
export function createNode(context: BaseAudioContext, options?: NodeOptions): Promise<ModelNode>;
`;
