// Reading images of [batch, height, width, channels] at points that are data. A pixel's centre lies at whole numbers.
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic, countTo, int64, minus, reshape, sizesOf, sizeValue, unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** The pixels at whole `rows` and `columns`, which are floats that broadcast to [batch, …]. Outside lies `fill`. */
export function pixelsAt(b: Builder, image: Value, rows: Value, columns: Value, fill: Input = 0): Value {
  const { add, mul } = arithmetic(b);
  const [batch, height, width, channels] = sizesOf(b, image);
  const [row, column] = [rows, columns].map((at, i) => {
    const last = ops.castTo(b, sizeValue(b, minus(b, [height, width][i], 1)), at.dtype);
    const isInside = b.op(ops.And, [b.op(ops.GreaterOrEqual, [at, 0]), b.op(ops.LessOrEqual, [at, last])]);
    return { isInside, index: int64(b, b.op(ops.Where, [isInside, at, 0])) };
  });
  const firstRows = mul(countTo(b, batch, rows.rank - 1), height);
  const offsets = add(mul(add(firstRows, row.index), width), column.index);
  const pixels = b.op(ops.Gather, [reshape(b, image, [-1, channels]), offsets]);
  return b.op(ops.Where, [unsqueeze(b, b.op(ops.And, [row.isInside, column.isInside]), [-1]), pixels, fill]);
}

/** Between the four pixels around each point. */
export function sampleLinearly(b: Builder, image: Value, rows: Value, columns: Value, fill: Input = 0): Value {
  const { add, sub, mul } = arithmetic(b);
  const blend = (at: Value, read: (whole: Value) => Value) => {
    const before = b.op(ops.Floor, [at]);
    const share = unsqueeze(b, sub(at, before), [-1]);
    return add(mul(read(before), sub(1, share)), mul(read(add(before, 1)), share));
  };
  return blend(rows, (row) => blend(columns, (column) => pixelsAt(b, image, row, column, fill)));
}
