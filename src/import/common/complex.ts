// Complex arithmetic, on pairs of real tensors. No complex value leaves an importer.
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { commonScale, filled, square, stack, unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** A complex tensor, as two real ones of one shape. */
export class Complex {
  readonly re: Value;
  readonly im: Value;

  constructor(re: Value, im: Value) {
    this.re = re;
    this.im = im;
  }
}

export const fromReal = (b: Builder, x: Value): Complex => new Complex(x, filled(b, x.dtype, b.op(ops.Shape, [x])));

/** With its parts on a last axis, as DFT takes it. */
export function interleaved(b: Builder, x: Value | Complex): Value {
  if (!(x instanceof Complex)) return unsqueeze(b, x, [-1]);
  const [re, im] = [x.re, x.im].map((part, i) => {
    const pick = producerOf(part, ops.Gather);
    const shape = pick?.input(0).tensor.shape;
    const isPart = shape?.at(-1) === 2 && pick?.attrs.axis === shape.length - 1 && pick.input(1).rank === 0;
    return isPart && numberIn(pick.input(1).tensor) === i ? pick.input(0) : undefined;
  });
  return re && re === im ? re : stack(b, [x.re, x.im], -1);
}

/** Undoes `interleaved`. */
export const separated = (b: Builder, x: Value): Complex =>
  new Complex(b.op(ops.Gather, [x, 0], { axis: -1 }), b.op(ops.Gather, [x, 1], { axis: -1 }));

function isZero(x: Value): boolean {
  const elements = producerOf(x, ops.ConstantOfShape)?.attrs.value ?? x.constant;
  return Boolean(elements?.numbers().every((element) => element === 0));
}

/** Many factors are real or imaginary, such as masks and `1j`, so products with their zero part are left out. */
export function multiply(
  b: Builder,
  x: Complex,
  y: Complex,
  times = (p: Value, q: Value) => b.op(ops.Mul, [p, q]),
): Complex {
  const combine = (first: readonly [Value, Value], op: typeof ops.Add, second: readonly [Value, Value]) => {
    if (second.some(isZero)) return times(...first);
    if (!first.some(isZero)) return b.op(op, [times(...first), times(...second)]);
    return op === ops.Add ? times(...second) : b.op(ops.Neg, [times(...second)]);
  };
  return new Complex(combine([x.re, y.re], ops.Sub, [x.im, y.im]), combine([x.re, y.im], ops.Add, [x.im, y.re]));
}

export const conjugate = (b: Builder, { re, im }: Complex): Complex =>
  new Complex(re, isZero(im) ? im : b.op(ops.Neg, [im]));
export const norm = (b: Builder, { re, im }: Complex): Value => b.op(ops.Add, [square(b, re), square(b, im)]);

const over = (b: Builder, { re, im }: Complex, divisor: Value): Complex =>
  new Complex(b.op(ops.Div, [re, divisor]), b.op(ops.Div, [im, divisor]));

export function divide(b: Builder, x: Complex, y: Complex): Complex {
  if (isZero(y.im)) return over(b, x, y.re);
  const scale = commonScale(b, y.re, y.im);
  const unit = over(b, y, scale);
  return over(b, multiply(b, x, conjugate(b, unit)), b.op(ops.Mul, [norm(b, unit), scale]));
}

export function exponential(b: Builder, { re, im }: Complex): Complex {
  const scaled = (unit: Value) => (isZero(re) ? unit : b.op(ops.Mul, [unit, b.op(ops.Exp, [re])]));
  return new Complex(scaled(b.op(ops.Cos, [im])), scaled(b.op(ops.Sin, [im])));
}
