import type { Datum } from '../base/datum.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Value } from '../ir/graph.ts';
import { expansionOf } from '../ir/op.ts';
import { aheadOfTime, evaluateNode } from './interpret.ts';

/** Evaluates the subgraph behind a value, whatever its size. Gives nothing where that needs an input. */
export function evaluateConstant(target: Value): Tensor | undefined {
  const known = new Map<Value, Datum | undefined>();
  const pending = [target];
  for (let value = pending.at(-1); value; value = pending.at(-1)) {
    const node = value.producer;
    if (value.constant) known.set(value, value.constant);
    if (known.has(value)) {
      pending.pop();
      continue;
    }
    if (!node || node.op.impure || !(node.op.evaluate || expansionOf(node.op).decompose)) return undefined;
    const missing = node.operands.filter((operand) => !known.has(operand));
    for (const operand of missing) pending.push(operand);
    if (missing.length > 0) continue;
    const results = evaluateNode(
      node,
      node.inputs.map((input) => input && known.get(input)),
      { ...aheadOfTime(), wanted: value },
    );
    for (const [i, output] of node.outputs.entries()) if (results[i] || output === value) known.set(output, results[i]);
  }
  const result = known.get(target);
  return result?.kind === 'tensor' ? result : undefined;
}
