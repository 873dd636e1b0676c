import { groupBy } from './arrays.ts';
import { type ErrorCode, fail, isError, type SourceNode, type UnspoolError } from './errors.ts';
import { oneLine, plural } from './text.ts';

/** Something that stops a model from being read, written or compiled. A rule that only does not apply gives a `Refusal`. */
export interface Obstacle {
  readonly code: ErrorCode;
  readonly reason: string;
  readonly node?: SourceNode;
  readonly hint?: string;
}

/** Whether an error says that the model holds something that we cannot handle, and not that it is damaged. */
export const isObstacle = (error: unknown): error is UnspoolError =>
  isError(error, 'unsupported', 'needs-constant', 'unknown-rank');

/** Whether knowing more of the inputs might mend it. */
export const needsFacts = (error: unknown): error is UnspoolError => isError(error, 'needs-constant', 'unknown-rank');

/** Undoes `failOnObstacles`. */
export const obstaclesIn = ({ code, reason, node, hint, cause }: UnspoolError): Obstacle[] =>
  Array.isArray(cause) ? cause : [{ code, reason, node, hint }];

const NAMES_SHOWN = 3;

function describeGroup(reason: string, group: readonly Obstacle[]): string {
  const nodes = [
    ...new Set(group.flatMap(({ node }) => (node ? [node.name ? `'${node.name}' (${node.op})` : node.op] : []))),
  ];
  const more = nodes.length > NAMES_SHOWN ? ` and ${nodes.length - NAMES_SHOWN} more` : '';
  return `  - ${reason}${nodes.length > 0 ? `: at ${nodes.slice(0, NAMES_SHOWN).join(', ')}${more}` : ''}`;
}

/** A line for each reason, with the nodes that it holds for. */
export const describeObstacles = (obstacles: readonly Obstacle[]): string[] =>
  [...groupBy(obstacles, ({ reason }) => reason)].map(([reason, group]) => oneLine(describeGroup(reason, group)));

export const hintsFor = (obstacles: readonly Obstacle[]): string[] => [
  ...new Set(obstacles.flatMap(({ hint }) => hint ?? [])),
];

/** Fails with one error that lists them all, if there are any. The error's `cause` is the list. */
export function failOnObstacles(obstacles: readonly Obstacle[], task: string): void {
  if (obstacles.length === 0) return;
  const [{ code, reason, node }] = obstacles;
  const hint = hintsFor(obstacles);
  if (obstacles.length === 1) fail(code, reason, { node, hint, cause: obstacles });
  const details = describeObstacles(obstacles);
  fail(code, `cannot ${task}, for ${plural(details.length, 'reason')}:`, { details, hint, cause: obstacles });
}
