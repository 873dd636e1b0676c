// What the page says of a model, and when a job is done.
import { describeFinding, describeVerdict } from '../../analysis/verify/words.ts';
import { describeObstacles, hintsFor, type Obstacle } from '../../base/obstacles.ts';
import { formatBytes, formatCount, formatDuration, formatShapes, plural } from '../../base/text.ts';
import { type Child, element, pairList } from '../dom.ts';
import type { Form } from './form.ts';
import type { ResultOf } from './jobs.ts';
import type { Remark } from './messages.ts';

const NODES_SHOWN = 5;
const RECURRENCES_SHOWN = 6;

export const problem = (...content: Child[]) => element('div', { className: 'problem' }, ...content);
const aside = (text: string) => element('small', {}, text);
const success = (text: string) => element('strong', { className: 'good' }, text);
const heading = (text: string) => element('h3', {}, text);
const remark = (form: Form, text: string) => element('div', { className: 'remark' }, ...form.explain(text));

export const ofNotices = (notices: readonly Remark[], form: Form): Child[] =>
  [...new Set(notices.map(({ level, message }) => `${level === 'note' ? 'Note' : 'Warning'}: ${message}`))].map(
    (text) => remark(form, text),
  );

const ofRounding = (lines: readonly string[], form: Form): Child[] => [
  lines.length > 0 && heading('Rounding'),
  ...lines.map((line) => remark(form, line)),
];

function ofObstacles(task: string, obstacles: readonly Obstacle[], form: Form): Child {
  const lines = [...describeObstacles(obstacles).map((line) => line.replace(/^\s*- /, '')), ...hintsFor(obstacles)];
  return (
    obstacles.length > 0 &&
    problem(element('strong', {}, `It cannot be ${task} as it is`), ...form.explain(lines.join('\n'), true))
  );
}

export function ofSurvey({ inspection, recurrences, rounding }: ResultOf<'survey'>, form: Form): Child[] {
  const { weights, notices, obstacles } = inspection;
  if (obstacles.read.length > 0) return [ofObstacles('read', obstacles.read, form)];
  const isSame = JSON.stringify(obstacles.convert) === JSON.stringify(obstacles.compile);
  const lines = recurrences.map((line) => remark(form, line));
  const more = lines.slice(RECURRENCES_SHOWN);
  return [
    ofObstacles(isSame ? 'converted or compiled' : 'converted', obstacles.convert, form),
    !isSame && ofObstacles('compiled', obstacles.compile, form),
    pairList([
      ['Parameters', formatCount(weights.parameters)],
      ['Weights', formatBytes(weights.bytes)],
    ]),
    ...ofNotices(notices, form),
    lines.length > 0 && heading('Recurrences'),
    ...lines.slice(0, RECURRENCES_SHOWN),
    more.length > 0 && element('details', {}, element('summary', {}, `${more.length} more`), ...more),
    ...ofRounding(rounding, form),
  ];
}

export function ofConversion({ file, report, verification }: ResultOf<'convert'>, form: Form): Child[] {
  if (!file)
    return [
      problem('The file does not match the model, so it is not saved.'),
      ...(verification ? ofVerification(verification, form) : []),
    ];
  const { arenaBytes } = 'opset' in report ? { arenaBytes: undefined } : report;
  const facts = [
    formatBytes(file.size),
    'opset' in report && `opset ${report.opset}`,
    plural(report.nodes, 'node'),
    arenaBytes && `an arena of at most ${arenaBytes} bytes`,
    verification && `checked in ${plural(verification.samples.length, 'run')}`,
  ];
  return [success(`Saved ${file.name}`), facts.filter(Boolean).join(', ')];
}

export const ofCompilation = ({ file, names, rounding }: ResultOf<'compile'>, form: Form): Child[] => [
  success(`Saved ${file.name}`),
  element('p', {}, names.length > 1 ? `${formatBytes(file.size)}: ${names.join(', ')}` : formatBytes(file.size)),
  ...ofRounding(rounding, form),
];

export function ofVerification({ passed, samples, checks, finding }: ResultOf<'verify'>, form: Form): Child[] {
  const errors = checks.map(({ stage, status, outputs }) => {
    const worst = Math.max(...outputs.map(({ maxError }) => maxError));
    return [stage, outputs.length === 0 ? status : `max error ${worst === 0 ? 0 : worst.toExponential(1)}`] as const;
  });
  const remarks = checks.flatMap(({ stage, reason, outputs }) => [
    ...(reason === undefined ? [] : [`${stage}: ${reason}`]),
    ...outputs.flatMap((output) =>
      output.verdict === 'same' ? [] : `${stage}, ${output.name}: ${describeVerdict(output)}`,
    ),
  ]);
  const skipped = checks.some(({ status }) => status === 'skipped');
  const verdict = `${skipped ? 'What could be checked agrees' : 'Every form agrees'}, in ${plural(samples.length, 'run')}`;
  return [
    passed
      ? success(verdict)
      : problem(...form.explain(['The results differ.', ...(finding ? describeFinding(finding) : [])].join('\n'))),
    pairList(errors),
    ...remarks.map((text) => remark(form, text)),
    !checks.some(({ stage }) => stage === 'recorded') &&
      aside(
        'Each is held to the model as imported. To check the import too, give “Expected outputs” from the original framework.',
      ),
  ];
}

export const ofTiming = ({ engine, inputs, latency, startUp, profile }: ResultOf<'time'>): Child[] => [
  success(`${formatDuration(latency.median)} a call, on ${formatShapes(inputs)}`),
  pairList([
    ['Engine', engine],
    ['99th percentile', formatDuration(latency.p99)],
    ['Start-up', formatDuration(startUp.instantiate + startUp.firstCall)],
  ]),
  profile && heading('Time by source node'),
  profile?.length === 0 && aside("The nodes are too quick for this browser's clock."),
  profile &&
    pairList(
      profile
        .slice(0, NODES_SHOWN)
        .map(({ node, share }) => [node ? node.name || node.op : '(outside any node)', `${Math.round(100 * share)}%`]),
    ),
];
