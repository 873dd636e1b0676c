import { DTYPES } from '../../base/dtype.ts';
import type { StreamOutput } from '../../ir/stream.ts';
import type { Manifest, PortInfo, StreamLayout } from '../../runtime/manifest.ts';
import { withoutStates } from '../../runtime/state/state.ts';
import { withLength } from '../../runtime/stream/axis-copy.ts';
import { withStringTypes } from '../../runtime/strings.ts';
import { quote } from './quote.ts';

/** The lines that differ between a processor and a GPU. */
export interface Calls {
  /** Members of `Model`, of `Stream` and of `LoadOptions`. */
  readonly model: string;
  readonly stream: string;
  readonly options: string;
  /** Other exports. */
  readonly more: string;
}

type Member = PortInfo & { readonly hasOpenRank?: boolean };

function typeArguments({ type, dims, hasOpenRank }: Member): string {
  const extents = dims.map((extent) => (typeof extent === 'number' ? extent : 'number'));
  return `${quote(type)}, ${DTYPES[type].storage?.name ?? 'string[]'}, ${hasOpenRank ? 'number[]' : `[${extents.join(', ')}]`}`;
}

/** The name of a size is a model's text, which must not end its comment. */
const shapeComment = ({ type, dims }: PortInfo): string =>
  `/** ${type}[${dims.map((extent) => String(extent).replace(/[^\w .+*()?-]/g, '?')).join(', ')}] */`;

const members = (kind: 'InputTensor' | 'Tensor', ports: readonly Member[]): string =>
  ports.map((port) => `  ${shapeComment(port)}\n  ${quote(port.name)}: ${kind}<${typeArguments(port)}>;\n`).join('');

/** The inputs of a push. */
export const pushedInputs = (manifest: Manifest, { end, inputs }: StreamLayout): PortInfo[] =>
  withoutStates([...manifest.inputs.keys()], 'input', manifest)
    .filter((input) => input !== end)
    .map((input) => {
      const port = manifest.inputs[input];
      const axis = inputs.find((timing) => timing.input === input)?.axis;
      return { ...port, dims: withLength(port.dims, axis, 'any length') };
    });

function streamDeclarations(manifest: Manifest, stream: StreamLayout, calls: Calls): string {
  const pushed = (timing: StreamOutput): PortInfo => {
    const port = manifest.outputs[timing.output];
    const axis = 'axis' in timing ? timing.axis : 0;
    return { ...port, dims: timing.kind === 'stacked' ? ['?', ...port.dims] : withLength(port.dims, axis, '?') };
  };
  return `
export interface StreamInputs {
${members('InputTensor', pushedInputs(manifest, stream))}}

export interface StreamOutputs {
${members('Tensor', stream.outputs.map(pushed))}}

/** All that a stream remembers. It survives \`structuredClone\`. */
export interface StreamState {
  readonly steps: number;
  readonly waiting: readonly number[];
  readonly tensors: readonly Tensor<string, ArrayBufferView, number[]>[];
}

export interface StreamPort<Name> {
  readonly name: Name;
  readonly type: string;
  /** One with no time axis is passed whole, or is that of the sequence so far. */
  readonly timeAxis?: number;
}

export interface Stream {
  readonly inputs: readonly StreamPort<keyof StreamInputs>[];
  readonly outputs: readonly StreamPort<keyof StreamOutputs>[];
  /** The most positions by which the results lag behind the input. */
  readonly latency: number;
  /** The positions by which the joined results are shifted against the input. */
  readonly delay: number;
${calls.stream}}
`;
}

const CREATE_STREAM = '  /** Each stream has its own state, and all share the weights. */\n  createStream(): Stream;\n';

const FILES_AT_HAND =
  "{ [Name in FileName]?: Content<Name> } & { 'model.bin': Bytes; 'model.wasm': Content<'model.wasm'> }";

const onProcessor = (findsFiles: boolean): Calls => ({
  model: `  /** The results are the caller's to keep. */
  run(inputs: Inputs): Outputs;
  /** Fills the caller's tensors, and allocates nothing. */
  run<Given extends { [Name in keyof Outputs]: { data: Outputs[Name]['data']; dims: readonly number[] } }>(inputs: Inputs, outputs: Given): Given;
  /** Where a shape depends on the data, this runs the model. */
  outputShapes(inputs: Inputs): { [Name in keyof Outputs]: Outputs[Name]['dims'] };
`,
  stream: `  /** Takes any length, and returns what the completed steps made, which may be nothing. */
  push(inputs: StreamInputs): StreamOutputs;
  /** Writes to the start of the caller's tensors, allocates nothing, and returns the number of steps written. */
  push(inputs: StreamInputs, outputs: { [Name in keyof StreamOutputs]: { data: StreamOutputs[Name]['data']; dims: readonly number[] } }): number;
  /** Ends the sequence, returns the rest, and starts again. */
  flush(): StreamOutputs;
  reset(): void;
  getState(): StreamState;
  setState(state: StreamState): void;
`,
  options: '',
  more: `/** Needs no \`fetch\`. */
export function loadSync(options${findsFiles ? "?: Pick<LoadOptions, 'files'>" : `: { files: ${FILES_AT_HAND} }`}): Model;
`,
});

/** The text of model.d.mts. */
export const declarationsOf = (manifest: Manifest, files: readonly string[], findsFiles = files.length === 0): string =>
  declarationsWith(onProcessor(findsFiles), manifest, files);

export function declarationsWith(calls: Calls, manifest: Manifest, files: readonly string[]): string {
  const { stream } = manifest;
  const keepsState = !stream && manifest.states !== undefined;
  const [inputs, results] = (['input', 'output'] as const).map((side) => {
    const ports = withStringTypes(manifest[`${side}s`], manifest.strings?.[`${side}s`] ?? []);
    return keepsState ? withoutStates(ports, side, manifest) : ports;
  });
  const outputs = results
    .filter(({ shapeOf }) => shapeOf === undefined)
    .map((port) => ({ ...port, hasOpenRank: results.some(({ shapeOf }) => shapeOf === port.name) }));
  return `// Generated by unspool.
/// <reference lib="esnext.disposable" />

export interface InputTensor<Type, Data, Dims extends readonly number[] = readonly number[]> {
  readonly type?: Type;
  readonly data: Data;
  /** A literal is held to the shape. A list of unknown length is checked when the model runs. */
  readonly dims: Readonly<Dims> | (readonly number[] & { readonly 0?: never });
}

export interface Tensor<Type, Data, Dims> {
  type: Type;
  data: Data;
  dims: Dims;
}

export interface Inputs {
${members('InputTensor', inputs)}}

export interface Outputs {
${members('Tensor', outputs)}}

export interface Port<Name> {
  readonly name: Name;
  readonly type: string;
  /** A string stands for a size that may vary. */
  readonly dims: readonly (number | string)[];
}
${stream ? streamDeclarations(manifest, stream, calls) : ''}
export interface Model {
  readonly inputs: readonly Port<keyof Inputs>[];
  readonly outputs: readonly Port<keyof Outputs>[];
${calls.model}${stream ? CREATE_STREAM : ''}  /** ${keepsState ? 'The model keeps state from one run to the next. This goes back to its saved state.' : 'It does nothing, since the model keeps no state.'} */
  reset(): void;
  dispose(): void;
  /** For \`using\`. */
  [Symbol.dispose](): void;
}

export type FileName = ${files.map(quote).join(' | ') || 'never'};
export type Bytes = ArrayBuffer | ArrayBufferView;
/** A binary may also be a \`WebAssembly.Module\`, for a host that compiles nothing at run time. */
export type Content<Name> = Name extends \`\${string}.wasm\` ? Bytes | object : Bytes;

export class UnspoolError extends Error {
  readonly code: string;
}

export interface LoadOptions {
  /** The URLs or bytes of the files that do not lie beside the module. */
  files?: { [Name in FileName]?: string | URL | Content<Name> };
  /** Is told how many of the weights' bytes have arrived. */
  onProgress?(progress: { loaded: number; total: number }): void;
${calls.options}}

export function load(options?: LoadOptions): Promise<Model>;
${calls.more}`;
}
