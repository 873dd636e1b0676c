// Reading a sum as one of the activations that ONNX's recurrent operators know, with its constants.

import * as ops from '../../../ops/index.ts';
import { type CellActivation, cellActivation } from '../../../ops/index.ts';
import { reject } from './backtracking.ts';
import { type Atom, affine, asAffine, asAffineIn, imageOf, isStateful, near, type Sum, scaled } from './sums.ts';

/** `fn(argument)`, with the argument first bounded by `clip` where there is one. */
export interface Gate {
  readonly fn: CellActivation;
  readonly argument: Sum;
  readonly clip?: number;
}

/** The spellings of each S-curve: `slope * op(x) + offset` is `name(stretch * x)`. */
const CURVES = [
  { op: ops.Sigmoid, slope: 1, offset: 0, name: 'Sigmoid', stretch: 1 },
  { op: ops.Sigmoid, slope: -1, offset: 1, name: 'Sigmoid', stretch: -1 },
  { op: ops.Sigmoid, slope: 2, offset: -1, name: 'Tanh', stretch: 0.5 },
  { op: ops.Tanh, slope: 1, offset: 0, name: 'Tanh', stretch: 1 },
  { op: ops.Tanh, slope: -1, offset: 0, name: 'Tanh', stretch: -1 },
  { op: ops.Tanh, slope: 0.5, offset: 0.5, name: 'Sigmoid', stretch: 2 },
  { op: ops.Tanh, slope: -0.5, offset: 0.5, name: 'Sigmoid', stretch: -2 },
];

function readFunction(atom: Atom, slope: number, offset: number): Gate | undefined {
  if (atom.kind === 'clamp') {
    const { low, high } = imageOf(atom, slope, offset);
    const argument = affine(atom.operand, slope, offset);
    if (low !== 0) return undefined;
    if (near(high, 1)) return { fn: cellActivation('HardSigmoid', 1, 0), argument };
    return { fn: cellActivation('Relu'), argument, clip: high === Infinity ? undefined : high };
  }
  if (atom.kind !== 'apply') return undefined;
  const { op, attrs, operands } = atom;
  const curve = CURVES.find((row) => row.op === op && near(row.slope, slope) && near(row.offset, offset));
  if (curve) return { fn: cellActivation(curve.name), argument: scaled(operands[0], curve.stretch) };
  if (op === ops.Tanh && offset === 0) return { fn: cellActivation('ScaledTanh', slope, 1), argument: operands[0] };
  if (Object.hasOwn(ops.CELL_ACTIVATIONS, op.name) && near(slope, 1) && offset === 0)
    return { fn: cellActivation(op.name, attrs.alpha as number | undefined), argument: operands[0] };
  return undefined;
}

/** What is no known function is read as the identity, and fails later unless it is affine. */
function readActivation(sum: Sum): Gate {
  const line = asAffine(sum);
  return (line && readFunction(line.atom, line.slope, line.offset)) ?? { fn: cellActivation('Affine'), argument: sum };
}

/** `x => fn(slope * x + offset)`, if that has a name too. */
function composed(fn: CellActivation, slope: number, offset: number): CellActivation | undefined {
  const { name, alpha, beta } = fn;
  if (near(slope, 1) && offset === 0) return fn;
  if (name === 'HardSigmoid' || name === 'Affine') return cellActivation(name, alpha * slope, alpha * offset + beta);
  if (name === 'Tanh' && offset === 0) return cellActivation('ScaledTanh', 1, slope);
  return name === 'ScaledTanh' && offset === 0 ? cellActivation(name, alpha, beta * slope) : undefined;
}

export function readGate(sum: Sum): Gate {
  const gate = readActivation(sum);
  const inner = gate.clip === undefined ? asAffine(gate.argument) : undefined;
  if (gate.argument === sum && inner?.atom.kind === 'apply' && inner.atom.stateful) {
    const scaling = inner.slope === 1 && inner.offset === 0 ? '' : 'a scaled ';
    reject(`it applies ${scaling}${inner.atom.op.name}, which is none of the operators' activations`);
  }
  if (inner?.atom.kind !== 'clamp' || inner.atom.low !== -inner.atom.high) return gate;
  const fn = composed(gate.fn, Math.abs(inner.slope), inner.offset);
  return fn ? { fn, argument: scaled(inner.atom.operand, Math.sign(inner.slope)), clip: inner.atom.high } : gate;
}

/** The function that turns `core` into `sum`, with no clip. */
export function readFunctionOf(sum: Sum, core: Sum): CellActivation | undefined {
  const direct = asAffineIn(sum, core);
  if (direct) return cellActivation('Affine', direct.slope, direct.offset);
  const { fn, argument, clip } = readActivation(sum);
  const inner = clip === undefined ? asAffineIn(argument, core) : undefined;
  return inner && composed(fn, inner.slope, inner.offset);
}

export const sameFunction = (a: CellActivation, b: CellActivation): boolean =>
  a.name === b.name && near(a.alpha, b.alpha) && near(a.beta, b.beta);

/**
 * Gates that an operator gives one function. Hard sigmoids of any slopes can share one, since the weights
 * can make up the difference: they take the slope that leaves the first gate's weights as they are.
 */
export function sharingFunction(gates: readonly Gate[]): readonly Gate[] {
  const [first] = gates;
  const odd = gates.find(({ fn }) => !sameFunction(fn, first.fn));
  if (odd) reject(`its gates have different activations (${first.fn.name} and ${odd.fn.name})`);
  if (first.fn.name !== 'HardSigmoid' || gates.some(({ clip }) => clip !== undefined)) return gates;
  const fn = cellActivation('HardSigmoid', Math.abs(first.argument.find((term) => isStateful([term]))?.scale ?? 1));
  return gates.map(({ argument }) => ({ fn, argument: scaled(affine(argument, 1, -fn.beta), 1 / fn.alpha) }));
}

export function sharedClip(gates: readonly Gate[]): number | undefined {
  const [first, ...others] = gates.map(({ clip }) => clip ?? Infinity);
  if (!others.every((clip) => near(clip, first))) reject('its gates are clipped differently');
  return gates[0].clip;
}
