// What the page says when a job is done.
import type { Inspection } from '../../api/inspect/index.ts';
import { formatBytes, plural } from '../../base/text.ts';
import type { Notice } from '../../import/kit/session.ts';
import { element, pairList } from '../dom.ts';
import type { Jobs } from './jobs.ts';

type ResultOf<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;

const success = (text: string) => element('strong', { className: 'good' }, text);

const noticesOf = (notices: readonly Notice[]) =>
  notices.map(({ level, message }) =>
    element('p', {}, element('b', {}, level === 'note' ? 'Note: ' : 'Warning: '), message),
  );

export function ofSurvey({ weights, notices, obstacles }: Inspection) {
  if (obstacles.read.length > 0)
    return [
      element(
        'p',
        { className: 'problem' },
        'This model cannot be converted as it is. The nodes that block it are marked.',
      ),
    ];
  return [
    pairList([
      ['Parameters', weights.parameters.toLocaleString('en')],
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
