// Running totals along an axis.
import { isFloat } from '../../base/dtype.ts';
import { aroundAxis, normalizeAxis } from '../../base/indexing.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { erased, numberIn } from '../../ir/types.ts';
import { apartFrom, listedAxes } from '../build/axes.ts';
import { moveAxis } from '../build/shapes.ts';
import { filled, sizesOf, vectorOf } from '../build/sizes.ts';
import { buildScan } from '../control/regions.ts';
import { Abs, Add, Exp, Max, Min, Mul, Sub } from '../elementwise/arithmetic.ts';
import { inFloat32 } from '../elementwise/cast.ts';
import { Log1p } from '../elementwise/exponentials.ts';
import { Less, Where } from '../elementwise/logic.ts';

interface Run {
  readonly axis: number;
  readonly identity: number;
  readonly exclusive?: boolean;
  readonly reverse?: boolean;
}

function scanAlong(b: Builder, x: Value, run: Run, combine: (inner: Builder, total: Value, item: Value) => Value) {
  const steps = moveAxis(b, x, run.axis, 0);
  const initial = filled(b, x.dtype, vectorOf(b, sizesOf(b, steps).slice(1)), run.identity);
  const operands = { state: [initial], sliced: [steps], reverse: run.reverse };
  const { collected } = buildScan(b, operands, (inner, [total], [item]) => {
    const next = combine(inner, total, item);
    return { state: [next], collected: [run.exclusive ? total : next] };
  });
  return moveAxis(b, collected[0], 0, run.axis);
}

const running = (
  name: string,
  step: typeof Add,
  identity: number,
  float: (a: number, b: number) => number,
  int: (a: bigint, b: bigint) => bigint,
) =>
  defineOp({
    name,
    inputs: ['x', 'axis:int'],
    attrs: { exclusive: attr.bool(false), reverse: attr.bool(false) },
    staticInputs: ['axis'],
    mapAxis: (query, [, axis]) => (query.operand === 0 ? apartFrom(query, listedAxes(axis, query.rank)) : undefined),
    infer([x, axis]) {
      if (x.shape) normalizeAxis(numberIn(axis) ?? 0, x.shape.length);
      return erased(x);
    },
    evaluate([x, axis], { exclusive, reverse }) {
      const [outer, length, inner] = aroundAxis(x.dims, normalizeAxis(Number(axis.item()), x.rank));
      const combine = isFloat(x.dtype)
        ? (a: Scalar, b: Scalar) => float(Number(a), Number(b))
        : (a: Scalar, b: Scalar) => BigInt.asIntN(64, int(BigInt(a), BigInt(b)));
      const values = x.values();
      const totals = new Array<Scalar>(x.size);
      for (let line = 0; line < outer * inner; line++) {
        let total: Scalar = identity;
        for (let i = 0; i < length; i++) {
          const at = (Math.floor(line / inner) * length + (reverse ? length - 1 - i : i)) * inner + (line % inner);
          const next: Scalar = combine(total, values[at]);
          totals[at] = exclusive ? total : next;
          total = next;
        }
      }
      return Tensor.of(x.dtype, x.dims, totals);
    },
    decompose(b, [x, given], attrs) {
      const axis = numberIn(given.tensor);
      if (axis === undefined) return refuse('its axis is not a constant');
      const run = { ...attrs, identity, axis: normalizeAxis(axis, x.rank) };
      return scanAlong(b, x, run, (inner, total, item) => inner.op(step, [total, item]));
    },
  });

export const CumSum = running(
  'CumSum',
  Add,
  0,
  (a, b) => a + b,
  (a, b) => a + b,
);
export const CumProd = running(
  'CumProd',
  Mul,
  1,
  (a, b) => a * b,
  (a, b) => a * b,
);

export function logAddExp(b: Builder, x: Value, y: Value): Value {
  const larger = b.op(Max, [x, y]);
  const sum = b.op(Add, [larger, b.op(Log1p, [b.op(Exp, [b.op(Sub, [b.op(Min, [x, y]), larger])])])]);
  return b.op(Where, [b.op(Less, [b.op(Abs, [larger]), Infinity]), sum, larger]);
}

export const LogCumSumExp = defineOp({
  name: 'LogCumSumExp',
  inputs: ['x'],
  attrs: { axis: attr.axis(0) },
  alongAxis: true,
  infer: ([x]) => erased(x),
  decompose: (b, [x], { axis }) =>
    inFloat32(b, [x], (wide) => scanAlong(b, wide, { axis, identity: -Infinity }, logAddExp)),
});
