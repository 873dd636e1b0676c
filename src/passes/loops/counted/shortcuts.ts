// An If that only spares a masked step some work, where every row has ended or none has. It hides the step.
import * as dim from '../../../dim/index.ts';
import { producerOf, type Region, type Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { sameValue } from '../../facts.ts';
import { isSingle, uniformValue } from '../../match.ts';
import { suitsAnyData } from '../hoist/invariants.ts';
import { type Comparison, opposite, orderIn } from './comparisons.ts';

/** For a parameter of a branch, what is passed for it. */
function captured(value: Value): Value {
  const { owner, params } = value.region;
  return !value.producer && owner?.op === ops.If ? captured(owner.input(1 + params.indexOf(value))) : value;
}

const same = (a: Value, b: Value): boolean => sameValue(captured(a), captured(b));

/** `max(n) <= t` says that `n <= t` in every row, and `t < min(n)` that `t < n`. */
function inEveryRow(known: Comparison): Comparison | undefined {
  if (!isSingle(known.low) || !isSingle(known.high)) return undefined;
  const low = producerOf(captured(known.low), ops.ReduceMax)?.input(0);
  const high = producerOf(captured(known.high), ops.ReduceMin)?.input(0);
  return low ? { ...known, low } : high && { ...known, high };
}

function decide(mask: Value, known: Comparison): boolean | undefined {
  const source = captured(mask);
  const node = source.producer;
  if (node?.op === ops.Unsqueeze || node?.op === ops.Reshape) return decide(node.input(0), known);
  const asked = orderIn(source);
  const isKnown = ({ low, high, strict }: Comparison) =>
    strict === known.strict && same(low, known.low) && same(high, known.high);
  return asked && [true, false].find((holds) => isKnown(holds ? asked : opposite(asked)));
}

/** Whether `full` would give what `shortcut` does. A size other than 1 is taken to be no subject of broadcasting. */
function agrees(full: Value, shortcut: Value, known: Comparison): boolean {
  const where = producerOf(full, ops.Where);
  const holds = where && decide(where.input(0), known);
  const chosen = where && holds !== undefined ? where.input(holds ? 1 : 2) : full;
  const fill = uniformValue(captured(chosen));
  const shape = shortcut.tensor.shape;
  const fits = (extent: dim.Dim, axis: number) =>
    extent === full.shape[axis] || (extent !== 1 && dim.equal(extent, full.shape[axis]) !== false);
  return (
    (same(chosen, shortcut) || (fill !== undefined && fill === uniformValue(captured(shortcut)))) &&
    shape !== undefined &&
    shape.length === full.tensor.shape?.length &&
    shape.every(fits)
  );
}

const mayAlwaysRun = (branch: Region): boolean =>
  !branch.traps && branch.nodes().every((node) => !node.op.impure && suitsAnyData(node));

export const dropShortcut = defineRule('drop-shortcut', ops.If, (node, b) => {
  const test = orderIn(captured(node.input(0)));
  if (!test || node.outputs.some(({ type }) => type.kind !== 'tensor') || !node.regions.every(mayAlwaysRun))
    return undefined;
  for (const [taken, condition] of [test, opposite(test)].entries()) {
    const known = inEveryRow(condition);
    const shortcut = node.regions[taken];
    const full = node.regions[1 - taken];
    if (known && full.results.every((result, i) => agrees(result, shortcut.results[i], known)))
      return b.inline(full, node.operands.slice(1));
  }
  return undefined;
});
