// Inputs that steer a graph, and hold none of its data.
import { reachable } from '../base/traversal.ts';
import type { Node, Value } from '../ir/graph.ts';
import * as ops from '../ops/index.ts';
import { successors } from './match.ts';

const isConstantApartFrom = (operands: readonly Value[], value: Value): boolean =>
  operands.every((operand) => operand === value || operand.constant);

function isNoise(value: Value): boolean {
  const sources = reachable([value], ({ producer }) => (producer?.op.elementwise ? producer.operands : []));
  return [...sources].some(({ producer }) => producer?.op.impure);
}

/**
 * A dropout's mask is `noise >= rate`, or in older graphs `floor(keep + noise)`.
 * Noise that is a scalar just as the rate is may have taken its shape, to draw once for each of many chances.
 */
function drawsMask({ op, operands, outputs }: Node): boolean {
  const isFloored = op === ops.Add && [...outputs[0].users].some((user) => user.op === ops.Floor);
  return (isFloored || op === ops.GreaterOrEqual) && outputs[0].tensor.shape?.length !== 0 && operands.some(isNoise);
}

/** Whether it chooses a branch or is the rate of a dropout. Either could have any rank, and is meant as a scalar. */
export function isSetting(param: Value): boolean {
  const handsOn = ({ op, operands, regions }: Node, value: Value) =>
    regions.length > 0 || ((op.elementwise || op === ops.Reshape) && isConstantApartFrom(operands, value));
  const derived = reachable([param], (value) =>
    [...value.users].flatMap((user) => (handsOn(user, value) ? successors(user, value) : [])),
  );
  return [...derived].some((value) =>
    [...value.users].some((user) => (user.op === ops.If ? user.operands[0] === value : drawsMask(user))),
  );
}
