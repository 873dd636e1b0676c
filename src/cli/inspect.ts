import { total } from '../analysis/inspect/cost.ts';
import { type Inspection, type InspectOptions, inspect as inspectModel } from '../analysis/inspect/index.ts';
import { describeObstacles, hintsFor, type Obstacle } from '../base/obstacles.ts';
import { formatBytes, formatCount, plural, quoteAll } from '../base/text.ts';
import { describeRecurrence } from '../passes/recurrent/index.ts';
import { reportWithFlags } from './flags.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { formatOperators, formatTable } from './terminal.ts';

export type InspectFlags = Pick<
  InspectOptions,
  'emit' | 'opset' | 'rnn' | 'avoidOps' | 'standardOps' | 'static' | 'int32' | 'optimize'
>;

const OPERATORS_SHOWN = 10;

/** Rows under one heading. */
const headed = (heading: string, lines: readonly string[]): string[][] =>
  lines.map((line, i) => [i === 0 ? heading : '', line]);

function describeCost({ formula, atUnitSizes, isPartial }: Inspection['multiplyAdds']): string {
  const count = formula === String(atUnitSizes) ? formatCount(atUnitSizes) : formula;
  return isPartial ? `at least ${count}` : count;
}

function verdictOn(obstacles: readonly Obstacle[], otherwise: string): string[] {
  if (obstacles.length === 0) return [otherwise];
  return ['no', ...describeObstacles(obstacles), ...hintsFor(obstacles).map((hint) => `  ${hint}`)];
}

function describe(report: Inspection, operatorsShown: number): string[] {
  const { signatures, operators, weights, obstacles, behindObstacles } = report;
  const portLines = formatTable(
    [...report.inputs, ...report.outputs].map(({ name, type }) => [name, type]),
    '',
  );
  const nodes = (counts: typeof operators.source) => formatOperators(total(counts), counts, operatorsShown);
  const types = Object.keys(weights.types).join(', ');
  const ready = obstacles.read.length > 0 ? 'not until it can be read' : 'yes';
  const behind =
    behindObstacles.length > 0
      ? [`  Behind that, and not looked into: ${plural(behindObstacles.length, 'node')}.`]
      : [];
  const rows = [
    ['model', `${report.file} (${report.format})`],
    ...headed(
      'signatures',
      signatures?.names.map((name) => (name === signatures.chosen ? `${name} (shown)` : name)) ?? [],
    ),
    ...headed('inputs', portLines.slice(0, report.inputs.length)),
    ...headed('outputs', portLines.slice(report.inputs.length)),
    ['source', nodes(operators.source)],
    ['simplified', nodes(operators.simplified)],
    ['parameters', `${formatCount(weights.parameters)}${types && `, ${formatBytes(weights.bytes)} (${types})`}`],
    ['multiply-adds', describeCost(report.multiplyAdds)],
    ...headed('recurrences', report.recurrences.map(describeRecurrence)),
    ...headed('metadata', Object.keys(report.metadata).length > 0 ? [quoteAll(Object.keys(report.metadata))] : []),
    ...headed('can be read', obstacles.read.length > 0 ? [...verdictOn(obstacles.read, ''), ...behind] : []),
    ...headed('converts', verdictOn(obstacles.convert, ready)),
    ...headed('compiles', verdictOn(obstacles.compile, ready)),
    ...headed('streams', verdictOn(obstacles.stream, ready)),
  ];
  return formatTable(rows, '');
}

export async function inspect(invocation: Invocation<InspectFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const model = await loadModel(invocation, { keepBlocked: true });
  const report = inspectModel(model, { ...flags, ...callOptionsFor(invocation) });
  const operatorsShown = flags.verbose ? Infinity : OPERATORS_SHOWN;
  terminal.result(report, report.emitted?.split('\n') ?? describe(reportWithFlags(report), operatorsShown));
}
