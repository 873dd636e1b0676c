// The options that the command and the page share. A row here is a field there, and cli/program.ts says which commands take it.
import { LIMIT_NAMES } from '../../base/limits.ts';
import { CHANGES } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import type { Flag } from './flag.ts';
import {
  amount,
  commaList,
  pair,
  parseAxis,
  parseDomains,
  parseFrame,
  parseLayout,
  parseNumbers,
  parsePin,
  parseRange,
  parseShape,
  parseStft,
  wholeNumber,
} from './notation.ts';

const pairs = (parse: (value: string) => unknown) => ({ repeats: 'pairs', parse: pair(parse) }) as const;

/** Gives each row its key for a name. */
const group = <Name extends string>(rows: Record<Name, Omit<Flag, 'name'>>) =>
  Object.fromEntries(Object.entries<object>(rows).map(([name, row]) => [name, { name, ...row }])) as Record<Name, Flag>;

export const READING = group({
  inputs: { label: 'Start at', value: 'A,B', help: "cut the graph there; 'x:0[1,28,28,3]' also gives a shape" },
  outputs: { label: 'End at', value: 'C,D', help: 'end the graph there' },
  signature: { label: 'Signature', value: 'NAME', help: 'the entry point of a SavedModel, TFLite or TorchScript file' },
  tag: { label: 'Meta graph', value: 'TAG', help: 'the meta graph of a SavedModel' },
  member: {
    label: 'Member',
    value: 'PATH',
    help: 'the model to read, of an archive or a .task bundle that holds several',
  },
  shape: {
    label: 'Shapes',
    value: 'NAME=1,T,40',
    help: "an input's shape: a number is fixed, a word is symbolic (repeatable)",
    ...pairs(parseShape),
  },
  dim: { label: 'Dimensions', value: 'NAME=N', help: 'fix a symbolic dimension (repeatable)', ...pairs(wholeNumber) },
  pin: { label: 'Constants', value: 'NAME=VALUE', help: 'make an input a constant (repeatable)', ...pairs(parsePin) },
  type: {
    label: 'Element types',
    value: 'NAME=TYPE',
    help: "the element type of a TorchScript model's input (repeatable)",
    ...pairs(String),
  },
  lengths: {
    label: 'Input of true lengths',
    value: 'NAME',
    help: "add an input with each row's true length, which the recurrences honour",
  },
  'assume-right-padded': { label: 'No gaps', help: 'masks have no gaps, so a masked recurrence may take lengths' },
  'reset-state': {
    label: 'Start each call anew',
    help: 'a model that keeps state starts each call from its saved state',
  },
  dequantize: { label: 'In floats', help: 'compute a quantised TFLite model in floats' },
  format: { label: 'Format', value: 'NAME', help: 'the format, where recognition is ambiguous' },
  weights: { label: 'Weights file', value: 'FILE', help: 'the weights, where they lie elsewhere' },
  'keras-version': {
    label: 'Keras version',
    value: 'X.Y',
    help: 'the Keras that wrote a model whose files do not say',
  },
  limit: {
    label: 'Limits',
    value: 'NAME=N',
    help: `set a limit: ${LIMIT_NAMES.join(', ')} (repeatable)`,
    ...pairs(wholeNumber),
  },
  accept: {
    label: 'Allow changes',
    value: 'A,B',
    help: `allow these changes to results: ${CHANGES.join(', ')}`,
    parse: commaList,
  },
});

export const STREAMING = group({
  stream: { label: 'A chunk at a time', help: 'make a whole-sequence or stateful model take a chunk at a time' },
  'time-axis': {
    label: 'Time axes',
    value: 'NAME=AXIS',
    help: 'which axis of an input is time (repeatable)',
    ...pairs(parseAxis),
  },
  'legacy-state': {
    label: 'State as in the first release',
    help: "keep the state that the first release's stream kept, to go on from one that was saved",
  },
  state: {
    label: 'Feed back',
    value: 'IN=OUT',
    help: 'feed that output back to that input, from zeros (repeatable)',
    ...pairs(String),
  },
  frame: {
    label: 'Frames',
    value: 'NAME=SIZE:HOP',
    help: 'the input is a window of SIZE that advances by HOP',
    ...pairs(parseFrame),
  },
  'overlap-add': {
    label: 'Overlap-add',
    value: 'NAME=HOP',
    help: "sum that output's successive windows into one signal",
    ...pairs(wholeNumber),
  },
  stft: {
    label: 'STFT',
    value: 'SIZE:HOP[:WINDOW]',
    help: 'make a model of spectra take and give samples (default window: sqrt-hann)',
    parse: parseStft,
  },
  'spectral-output': {
    label: 'Spectral output',
    value: 'KIND',
    help: 'what that model gives',
    choices: ['spectrum', 'mask'],
  },
});

/** tf2onnx's ways of reading a TensorFlow model. */
export const TENSORFLOW = group({
  use_default: {
    label: 'Keep defaults',
    value: 'A,B',
    help: 'these PlaceholderWithDefault nodes keep their defaults',
    parse: commaList,
  },
  ignore_default: {
    label: 'Ignore defaults',
    value: 'A,B',
    help: 'these PlaceholderWithDefault nodes become inputs',
    parse: commaList,
  },
  concrete_function: {
    label: 'Concrete function',
    value: 'N',
    help: "read that trace of a SavedModel's __call__",
    parse: wholeNumber,
  },
  'custom-ops': {
    label: 'Custom operators',
    format: 'onnx',
    value: 'OP:DOMAIN,…',
    help: 'write these TensorFlow operators as they are, for your runtime',
    parse: parseDomains,
  },
});

/** The inputs and outputs of a file or a module. */
export const PORTS = group({
  int32: { label: 'int32 for int64', help: 'take and give int32 in place of int64' },
  'rename-inputs': {
    label: 'Rename inputs',
    value: 'A,B',
    help: 'a new name for each input, in order',
    parse: commaList,
  },
  'rename-outputs': {
    label: 'Rename outputs',
    value: 'C,D',
    help: 'a new name for each output, in order',
    parse: commaList,
  },
  'inputs-as-nchw': { label: 'Inputs as NCHW', value: 'A,B', help: 'take these NHWC inputs as NCHW', parse: commaList },
  'outputs-as-nchw': {
    label: 'Outputs as NCHW',
    value: 'C,D',
    help: 'give these NHWC outputs as NCHW',
    parse: commaList,
  },
});

export const CONVERTING = group({
  to: {
    label: 'File format',
    value: 'FORMAT',
    help: 'the format to write (default: onnx)',
    choices: ['onnx', 'tflite'],
  },
  opset: {
    label: 'Opset',
    format: 'onnx',
    value: 'N',
    help: 'from 8 on (default: 18, or that of an ONNX model at 13 or later)',
    parse: wholeNumber,
  },
  rnn: {
    label: 'Recurrences',
    value: 'FORM',
    help: 'how to write recurrences',
    choices: ['fused', 'scan', 'loop', 'unroll'],
  },
  'avoid-ops': {
    label: 'Operators to avoid',
    format: 'onnx',
    value: 'A,B',
    help: 'write those operators in terms of others, or fail',
    parse: commaList,
  },
  'standard-ops': {
    label: 'Standard operators',
    format: 'onnx',
    help: "write onnxruntime's own operators in terms of standard ones",
  },
  static: { label: 'Fixed shapes', help: 'fail if a dynamic shape is left' },
  'no-optimize': { label: 'No optimising', help: 'do only what a legal file needs' },
  micro: {
    label: 'For microcontrollers',
    format: 'tflite',
    help: 'for TFLite: keep to what TensorFlow Lite Micro runs',
  },
  'inputs-as-nhwc': {
    label: 'Inputs as NHWC',
    value: 'A,B',
    help: 'take these inputs with their channels last',
    parse: commaList,
  },
  'outputs-as-nhwc': {
    label: 'Outputs as NHWC',
    value: 'C,D',
    help: 'give these outputs with their channels last',
    parse: commaList,
  },
  'external-data': {
    label: 'Weights apart',
    format: 'onnx',
    help: 'put the weights in OUT.onnx.data, as happens anyway above 2 GB',
  },
  verify: { label: 'Check before saving', help: 'check the file on seeded inputs, and write it only if it passes' },
});

export const COMPILING = group({
  target: { label: 'Target', value: 'TARGET', help: 'what to compile to', choices: ['wasm', 'native', 'webgpu', 'c'] },
  'single-file': { label: 'Everything in one file', help: 'put everything inside model.mjs' },
  worklet: {
    label: 'AudioWorklet',
    help: `with ${option('stream')} and ${option('sampleRate')}, also write an AudioWorklet processor, and createNode`,
  },
  threads: {
    label: 'Threads',
    value: 'N',
    help: 'share large kernels among that many threads; auto is one for each core',
    parse: (text) => (text === 'auto' ? text : wholeNumber(text)),
  },
  'no-relaxed-simd': {
    label: 'No relaxed SIMD',
    help: 'leave out model.relaxed.wasm, so that every engine gives the same bits',
  },
  precision: {
    label: 'Precision',
    value: 'TYPE',
    help: 'let products round their operands, and report the error',
    choices: ['float32', 'bfloat16', 'float16'],
  },
  'store-weights': {
    label: 'Store weights as',
    value: 'TYPE',
    help: 'round the large weights, for a smaller download',
    choices: ['float16', 'int8'],
  },
  'max-steps': {
    label: 'Most steps',
    value: 'N',
    help: 'make a loop fail in place of taking more steps',
    parse: wholeNumber,
  },
  prefix: { label: 'Prefix', value: 'NAME', help: 'for C: what its names start with (default: model)' },
  cpu: {
    label: 'Processor',
    value: 'KIND',
    help: 'for C: generic (the default), scalar, neon, avx2 or avx512; for native: a level, such as x86-64-v3',
  },
  'external-weights': {
    label: 'Weights in model.bin',
    help: 'for C: put the weights in model.bin, and not in model.c',
  },
  capacity: {
    label: 'Capacity',
    value: 'N',
    help: "for C: the positions that a stream's growing state can hold",
    parse: wholeNumber,
  },
});

export const QUANTIZING = group({
  quantize: {
    label: 'Quantise to',
    value: 'TYPE',
    help: 'round the weights, and under int8 the activations too, and report the error',
    choices: ['int8', 'int4', 'float16'],
  },
  calibrate: {
    label: 'Calibrate on',
    value: 'FILE.npz',
    help: "real inputs, or a folder of them, for the activations' ranges and the error",
    isData: true,
  },
  'max-error': {
    label: 'Largest error',
    value: 'X',
    help: "keep enough layers in floats that no output's relative error is above X, or fail",
    parse: amount,
  },
});

/** Verifying and timing. */
export const CHECKING = group({
  input: {
    label: 'Inputs to run on',
    value: 'NAME=FILE.npy',
    help: 'an input, as .npy, .npz, WAV, PNG, JPEG, CSV or JSON; the only input needs no name (repeatable)',
    repeats: 'list',
    isData: true,
  },
  expect: {
    label: 'Expected outputs',
    value: 'NAME=FILE.npy',
    help: 'what the original framework gave, or FILE.npz (repeatable)',
    repeats: 'list',
    isData: true,
  },
  samples: {
    label: 'Runs',
    value: 'N',
    help: 'how many seeded runs to make (default: 3, or 2 with no dynamic size)',
    parse: wholeNumber,
  },
  seed: { label: 'Seed', value: 'N', help: 'for the seeded inputs', parse: wholeNumber },
  rtol: { label: 'Relative tolerance', value: 'X', help: 'the relative tolerance (default: 1e-4)', parse: amount },
  atol: {
    label: 'Absolute tolerance',
    value: 'X',
    help: "the absolute tolerance (default: rtol times the output's median magnitude)",
    parse: amount,
  },
  engine: {
    label: 'Engine',
    value: 'ENGINE',
    help: 'what runs it',
    choices: ['wasm', 'native', 'webgpu', 'reference'],
  },
  seconds: { label: 'Seconds', value: 'X', help: 'how long to measure for (default: 1)', parse: amount },
  'no-profile': { label: 'No profile', help: 'leave out the time by source node' },
});

/** How sound, pictures and tables become tensors. */
export const DATA = group({
  'sample-rate': {
    label: 'Sample rate',
    value: 'N',
    help: 'the rate that the model was made for, to which sound is resampled',
    parse: wholeNumber,
  },
  layout: {
    label: 'Layout',
    value: 'NCHW',
    help: 'the order of the axes, where several fit: N, and T and C, or C, H and W',
    parse: parseLayout,
  },
  'pixel-range': {
    label: 'Black and white',
    value: 'BLACK:WHITE',
    help: 'the numbers that the model takes for those, such as 0:1',
    parse: parseRange,
  },
  'pixel-mean': { label: 'Mean', value: 'R,G,B', help: 'then subtract these', parse: parseNumbers },
  'pixel-std': { label: 'Deviation', value: 'R,G,B', help: 'then divide by these', parse: parseNumbers },
  colors: {
    label: 'Colours',
    value: 'ORDER',
    help: "the model's channels, without alpha",
    choices: ['rgb', 'bgr', 'gray'],
  },
  resize: { label: 'Resize', value: 'HOW', help: "fit a picture to the model's size", choices: ['stretch', 'crop'] },
});
