// What the page says when a job is done.
import type { Inspection } from '../../analysis/inspect/index.ts';
import { describeFinding, describeVerdict } from '../../analysis/verify/words.ts';
import type { Notice } from '../../base/notices.ts';
import { formatBytes, formatCount, formatDuration, formatShapes, plural } from '../../base/text.ts';
import { element, pairList } from '../dom.ts';
import type { Jobs } from './jobs.ts';

type ResultOf<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;

const NODES_SHOWN = 5;

const problem = (text: string) => element('p', { className: 'problem' }, text);
const aside = (text: string) => element('small', {}, text);
const success = (text: string) => element('strong', { className: 'good' }, text);

const noticesOf = (notices: readonly Notice[]) =>
  notices.map(({ level, message }) =>
    element('p', {}, element('b', {}, level === 'note' ? 'Note: ' : 'Warning: '), message),
  );

export function ofSurvey({ weights, notices, obstacles }: Inspection) {
  if (obstacles.read.length > 0)
    return [problem('This model cannot be converted as it is. The nodes that block it are marked.')];
  return [
    pairList([
      ['Parameters', formatCount(weights.parameters)],
      ['Weights', formatBytes(weights.bytes)],
    ]),
    ...noticesOf(notices),
  ];
}

export const ofConversion = ({ file, report }: ResultOf<'convert'>) => [
  success(`Saved ${file.name}`),
  `${formatBytes(file.size)}, opset ${report.opset}, ${plural(report.nodes, 'node')}`,
  ...noticesOf(report.notices),
];

export const ofCompilation = ({ file, names }: ResultOf<'compile'>) => [
  success(`Saved ${file.name}`),
  `${formatBytes(file.size)}: ${names.join(', ')}`,
];

export function ofVerification({ passed, samples, checks, finding, notices }: ResultOf<'verify'>) {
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
      : problem(['The results differ.', ...(finding ? describeFinding(finding) : [])].join('\n')),
    pairList(errors),
    ...remarks.map((text) => element('p', {}, text)),
    ...noticesOf(notices),
    aside(
      'Each is held to the model as imported. To check the import too, give unspool verify results from the original framework.',
    ),
  ];
}

export const ofTiming = ({ inputs, latency, startUp, profile = [] }: ResultOf<'time'>) => [
  success(`${formatDuration(latency.median)} a call`),
  aside(formatShapes(inputs)),
  pairList([
    ['99th percentile', formatDuration(latency.p99)],
    ['Start-up', formatDuration(startUp.instantiate + startUp.firstCall)],
  ]),
  element('h3', {}, 'Time by source node'),
  profile.length === 0
    ? aside("The nodes are too quick for this browser's clock.")
    : pairList(
        profile
          .slice(0, NODES_SHOWN)
          .map(({ node, share }) => [
            node ? node.name || node.op : '(outside any node)',
            `${Math.round(100 * share)}%`,
          ]),
      ),
];
