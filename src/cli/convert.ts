import { basename, dirname, join } from 'node:path';
import { countSourceOperators, total } from '../analysis/inspect/cost.ts';
import type { OnnxFiles } from '../analysis/verify/index.ts';
import { sum } from '../base/arrays.ts';
import type { ByteSource } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { formatBytes, formatDuration } from '../base/text.ts';
import type { PortOptions } from '../export/common/ports.ts';
import type { Model } from '../ir/model.ts';
import { describeRecurrence } from '../passes/recurrent/index.ts';
import { type OnnxOptions, type OnnxReport, toOnnxFiles } from '../pipelines/convert.ts';
import type { TfliteReport } from '../pipelines/tflite.ts';
import { FORMATS, type Format, requireOptionsOf } from './file-formats.ts';
import { reportWithFlags } from './flags.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { formatNamedBy } from './outputs.ts';
import { type QuantizeFlags, quantizedBy } from './quantize.ts';
import { formatOperators, formatTable, type Terminal } from './terminal.ts';
import { readTf2onnxFlags, type Tf2onnxFlags } from './tf2onnx.ts';

export interface ConvertFlags extends Tf2onnxFlags, PortOptions, QuantizeFlags {
  readonly output: string;
  readonly to?: Format;
  readonly micro?: boolean;
  readonly opset?: number;
  readonly rnn?: OnnxOptions['rnn'];
  readonly optimize: boolean;
  readonly avoidOps?: readonly string[];
  readonly standardOps?: boolean;
  readonly static?: boolean;
  readonly int32?: boolean;
  readonly externalData?: boolean;
  readonly verify?: boolean;
}

const OPERATORS_SHOWN = 8;
const RECURRENCES_SHOWN = 6;

interface Summary extends TfliteReport, Partial<Pick<OnnxReport, 'opset'>> {
  readonly files: readonly string[];
  readonly bytes: number;
  /** Those of the source that compute something. */
  readonly sourceNodes: number;
  readonly milliseconds: number;
}

/** The resolver's methods are the builtins' names in Pascal case, but for these words. */
const METHOD_WORDS: Readonly<Record<string, string | undefined>> = {
  '2D': '2D',
  LSTM: 'LSTM',
  PADV2: 'PadV2',
  MATMUL: 'MatMul',
  CUMSUM: 'CumSum',
};

const registration = (builtin: string): string =>
  `resolver.Add${builtin.replace(/([^_]+)_?/g, (_, word) => METHOD_WORDS[word] ?? word[0] + word.slice(1).toLowerCase())}();`;

const forMicro = (arenaBytes: number, builtins: readonly string[]): string[] => [
  `TensorFlow Lite Micro needs an arena of at most ${arenaBytes} bytes, and these operators:`,
  `  tflite::MicroMutableOpResolver<${builtins.length}> resolver;`,
  ...builtins.toSorted().map((builtin) => `  ${registration(builtin)}`),
];

function summarize(summary: Summary, recurrencesShown: number): string[] {
  const { files, bytes, opset, milliseconds, recurrences, arenaBytes } = summary;
  const ports = [
    ...summary.inputs.map(({ name, type }) => ['input', name, type]),
    ...summary.outputs.map(({ name, type }) => ['output', name, type]),
  ];
  const more = recurrences.length - recurrencesShown;
  const lines = [
    `from ${summary.sourceNodes} to ${formatOperators(summary.nodes, summary.operators, OPERATORS_SHOWN)}`,
    ...recurrences.slice(0, recurrencesShown).map(describeRecurrence),
    ...(more > 0 ? [`and ${more} more: --verbose lists them`] : []),
    ...(arenaBytes ? forMicro(arenaBytes, Object.keys(summary.operators)) : []),
  ];
  return [
    `wrote ${files.join(' and ')}: ${formatBytes(bytes)}, ${opset ? `opset ${opset}` : 'TFLite'}, in ${formatDuration(milliseconds)}`,
    ...formatTable(ports),
    ...formatTable(lines.map((line) => [line])),
  ];
}

/** The same bytes, which say how far the writing has come as they are read. */
function watched(source: ByteSource, terminal: Terminal): ByteSource {
  const read: ByteSource['read'] = (offset, length) => {
    terminal.advance(() => `${formatBytes(offset)} of ${formatBytes(source.size)}`);
    return source.read(offset, length);
  };
  return { size: source.size, read };
}

/** Loaded on demand, since it brings the compiler and perhaps onnxruntime along. */
async function check(invocation: Invocation<ConvertFlags>, model: Model, written: OnnxFiles, options: OnnxOptions) {
  const [{ verifyWritten }, { installedRuntimes }, { describeVerification, withoutBytes }] = await Promise.all([
    import('../analysis/verify/index.ts'),
    import('../node/onnxruntime.ts'),
    import('./verification.ts'),
  ]);
  const result = await verifyWritten(model, written, {
    ...callOptionsFor(invocation),
    [written.format ?? 'onnx']: options,
    runtimes: installedRuntimes(),
  });
  const table = describeVerification(result);
  if (!result.passed)
    fail('mismatch', 'the file was not found to match the model, so it is not written:', {
      details: table,
      file: model.source.file,
      node: result.finding?.node,
    });
  invocation.terminal.say([...table, '']);
  return withoutBytes(result);
}

export async function convert(invocation: Invocation<ConvertFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const start = performance.now();
  const format = flags.to ?? formatNamedBy(flags.output, FORMATS);
  requireOptionsOf(format, flags);
  const [path, reading] = readTf2onnxFlags(invocation);
  const source = await loadModel({ ...invocation, path }, reading);
  const { model, quantization } = await quantizedBy(invocation, source, format);
  const options = {
    ...flags,
    ...callOptionsFor(invocation),
    externalData: flags.externalData || flags.large_model,
    externalDataName: `${basename(flags.output)}.data`,
  };
  const written =
    format === 'tflite'
      ? (await import('../pipelines/tflite.ts')).toTfliteFiles(model, options)
      : toOnnxFiles(model, options);
  const { report } = written;
  const verification = flags.verify ? await check(invocation, model, written, options) : undefined;

  const beside = [...written.externalData].map(([name, data]) => [join(dirname(flags.output), name), data] as const);
  const files = [[flags.output, written.file] as const, ...beside];
  terminal.progress({ stage: 'writing' });
  await invocation.files.write(new Map(files.map(([name, data]) => [name, watched(data, terminal)])));
  const summary = {
    files: files.map(([name]) => name),
    bytes: sum(files.map(([, { size }]) => size)),
    sourceNodes: total(countSourceOperators(model.graph)),
    milliseconds: Math.round(performance.now() - start),
    ...report,
  };
  terminal.say(summarize(reportWithFlags(summary), flags.verbose ? Infinity : RECURRENCES_SHOWN));
  terminal.result({ ...summary, quantization, verification });
}
