import { basename, dirname, join } from 'node:path';
import { type OnnxOptions, type OnnxReport, toOnnxFiles } from '../api/to-onnx.ts';
import { sum } from '../base/arrays.ts';
import { formatBytes, plural } from '../base/text.ts';
import type { PortOptions } from '../export/onnx/ports.ts';
import { describeRecurrence } from '../passes/recurrent/index.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { writeOutputs } from './outputs.ts';
import { formatTable } from './terminal.ts';
import { readTf2onnxFlags, type Tf2onnxFlags } from './tf2onnx.ts';

export interface ConvertFlags extends Tf2onnxFlags, PortOptions {
  readonly output: string;
  readonly opset?: number;
  readonly rnn?: OnnxOptions['rnn'];
  readonly optimize: boolean;
  readonly avoidOps?: readonly string[];
  readonly static?: boolean;
  readonly int32?: boolean;
  readonly externalData?: boolean;
}

const OPERATORS_SHOWN = 8;

function summarize(files: readonly string[], bytes: number, report: OnnxReport): string {
  const counts = Object.entries(report.operators).map(([type, count]) => `${count} ${type}`);
  const shown = [...counts.slice(0, OPERATORS_SHOWN), ...(counts.length > OPERATORS_SHOWN ? ['…'] : [])];
  const ports = [
    ...report.inputs.map(({ name, type }) => ['input', name, type]),
    ...report.outputs.map(({ name, type }) => ['output', name, type]),
  ];
  return [
    `wrote ${files.join(' and ')}: ${formatBytes(bytes)}, opset ${report.opset}`,
    formatTable(ports),
    `  ${plural(report.nodes, 'node')}${shown.length > 0 ? `: ${shown.join(', ')}` : ''}`,
  ].join('\n');
}

export async function convert(invocation: Invocation<ConvertFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const [path, reading] = readTf2onnxFlags(invocation);
  const { file, externalData, report } = toOnnxFiles(await loadModel({ ...invocation, path }, reading), {
    ...flags,
    ...callOptionsFor(invocation),
    externalData: flags.externalData || flags.large_model,
    externalDataName: `${basename(flags.output)}.data`,
  });
  for (const { level, message } of report.notices) terminal.say(message, level);
  for (const recurrence of report.recurrences) terminal.detail(describeRecurrence(recurrence));
  const beside = [...externalData].map(([name, data]) => [join(dirname(flags.output), name), data] as const);
  const files = new Map([[flags.output, file], ...beside]);
  await writeOutputs(files);
  const bytes = sum([...files.values()].map(({ size }) => size));
  terminal.say(summarize([...files.keys()], bytes, report));
  terminal.result({ files: [...files.keys()], bytes, ...report });
}
