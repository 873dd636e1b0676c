// A seeded operator draws other numbers here than in TensorFlow, which matters only where they reach a result.
import { failOnObstacles } from '../../base/obstacles.ts';
import type { Node, Region } from '../../ir/graph.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import { tidy } from '../../passes/simplify/index.ts';
import { Rewriter } from '../../rewrite/rewriter.ts';
import type { ImportSession } from '../common/session.ts';
import { SEED_CHANGE } from '../tf-ops/operators/random.ts';

const seededIn = (graph: Region): Node[] =>
  graph.allNodes().filter(({ op, attrs }) => op.impure && attrs.seed !== undefined);

/** A dropout that keeps everything draws in vain, and only the simplifier can tell. */
export function reportSeeds(model: Model, session: ImportSession): void {
  if (session.obstacles.length > 0 || seededIn(model.graph).length === 0) return;
  const { graph } = cloneModel(model);
  new Rewriter({ signal: session.options.signal }).run(graph, [tidy]);
  for (const { sources } of seededIn(graph))
    session.node(sources[0], session.b, () => session.notify('random-seed', SEED_CHANGE));
  if (!session.options.keepBlocked) failOnObstacles(session.obstacles, 'read the model');
}
