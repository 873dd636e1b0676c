import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder, Input } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { Size } from '../../../ops/build/index.ts';
import {
  arithmetic,
  countTo,
  larger,
  minus,
  plus,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  smaller,
  swapLast,
  times,
  toSize,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { cholesky, invert, logDeterminant, solve } from '../../common/linear-systems.ts';
import { requireNumbers } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';

/** The diagonals from `low` to `high`, packed highest first into rows as long as the longest. */
interface Band {
  readonly low: number;
  readonly high: number;
  /** Whether the shorter ones above the main diagonal, and those below it, are padded on the left. */
  readonly flushRight: readonly boolean[];
}

const ALIGNMENTS = {
  LEFT_LEFT: [false, false],
  LEFT_RIGHT: [false, true],
  RIGHT_LEFT: [true, false],
  RIGHT_RIGHT: [true, true],
};

function bandOf({ op, attrs }: Call, k: Value | undefined): Band {
  const [low, high = low] = k ? requireNumbers(k, 'the range of diagonals') : [0];
  return { low, high, flushRight: attrs.choice('align', ALIGNMENTS, op.endsWith('V3') ? 'RIGHT_LEFT' : 'LEFT_LEFT') };
}

const between = (b: Builder, x: Value, low: Input, high: Input): Value =>
  b.op(ops.And, [b.op(ops.GreaterOrEqual, [x, low]), b.op(ops.LessOrEqual, [x, high])]);

/** For the diagonals `d`: their lengths, the longest in the band, and where each starts in its packed row. */
function packing(b: Builder, { low, high, flushRight }: Band, d: Value, rows: Size, columns: Size) {
  const longest = smaller(b, plus(b, rows, Math.min(high, 0)), minus(b, columns, Math.max(low, 0)));
  const lengths = b.op(ops.Min, [
    b.op(ops.Add, [rows, b.op(ops.Min, [d, 0])]),
    b.op(ops.Sub, [columns, b.op(ops.Max, [d, 0])]),
  ]);
  const [above, below] = flushRight.map((right) => (right ? b.op(ops.Sub, [longest, lengths]) : 0));
  // The main diagonal is padded on the left only where both sides are.
  const isAbove = b.op(flushRight[0] ? ops.Greater : ops.GreaterOrEqual, [d, 0]);
  return { longest, lengths, starts: b.op(ops.Where, [isAbove, above, below]) };
}

/** Reads the last `count` axes of `x` as one, at the `offsets` that are `valid`. */
function pick(b: Builder, x: Value, count: number, valid: Value, offsets: Value, otherwise: Input): Value {
  const sizes = sizesOf(b, x);
  const flat = count === 1 ? x : reshape(b, x, [...sizes.slice(0, -2), times(b, sizes[x.rank - 2], sizes[x.rank - 1])]);
  return b.op(ops.Where, [
    valid,
    b.op(ops.Gather, [flat, b.op(ops.Where, [valid, offsets, 0])], { axis: -1 }),
    otherwise,
  ]);
}

function unpackBand(b: Builder, packed: Value, band: Band, rows: Size, columns: Size, background: Input): Value {
  const i = unsqueeze(b, countTo(b, rows), [1]);
  const j = countTo(b, columns);
  const d = b.op(ops.Sub, [j, i]);
  const { longest, starts } = packing(b, band, d, rows, columns);
  const rowStarts = b.op(ops.Mul, [b.op(ops.Sub, [band.high, d]), longest]);
  const offsets = b.op(ops.Add, [b.op(ops.Add, [rowStarts, starts]), b.op(ops.Min, [i, j])]);
  return pick(b, packed, band.low === band.high ? 1 : 2, between(b, d, band.low, band.high), offsets, background);
}

const diagonalPart: Converter = (call) => {
  const { b } = call;
  const [x, k, padding] = call.inputs;
  const band = bandOf(call, k);
  const rows = sizeOf(b, x, -2);
  const columns = sizeOf(b, x, -1);
  const d =
    band.low === band.high
      ? b.scalar('int64', band.low)
      : unsqueeze(b, b.op(ops.Range, [band.high, band.low - 1, -1]), [1]);
  const { longest, lengths, starts } = packing(b, band, d, rows, columns);
  const along = b.op(ops.Sub, [countTo(b, longest), starts]);
  const row = b.op(ops.Sub, [along, b.op(ops.Min, [d, 0])]);
  const offsets = b.op(ops.Add, [b.op(ops.Mul, [row, plus(b, columns, 1)]), d]);
  return pick(b, x, 2, between(b, along, 0, b.op(ops.Sub, [lengths, 1])), offsets, padding ?? 0);
};

/** A size of -1 is the least that fits, and with both left out the matrix is square. */
const fromDiagonals: Converter = (call) => {
  const { b } = call;
  const [packed, k, height, width, padding] = call.inputs;
  const band = bandOf(call, k);
  const longest = sizeOf(b, packed, -1);
  const least = [minus(b, longest, Math.min(band.high, 0)), plus(b, longest, Math.max(band.low, 0))];
  const given = [height, width].map((size) => (size ? toSize(b, size) : -1));
  const isSquare = b.op(ops.Less, [larger(b, given[0], given[1]), 0]);
  const side = toSize(b, b.op(ops.Where, [isSquare, larger(b, least[0], least[1]), 0]));
  const [rows, columns] = given.map((size, i) => larger(b, side, larger(b, size, least[i])));
  return unpackBand(b, packed, band, rows, columns, padding ?? 0);
};

const setDiagonals: Converter = (call) => {
  const { b } = call;
  const [x, packed, k] = call.inputs;
  return unpackBand(b, packed, bandOf(call, k), sizeOf(b, x, -2), sizeOf(b, x, -1), x);
};

const orAdjoint = ({ b, attrs }: Call, x: Value): Value => (attrs.bool('adjoint', false) ? swapLast(b, x) : x);

const versions = (name: string, converter: Converter) => ['', 'V2', 'V3'].map((suffix) => [name + suffix, converter]);

export const MATRICES: Converters = {
  ...Object.fromEntries([
    ...versions('MatrixDiag', fromDiagonals),
    ...versions('MatrixDiagPart', diagonalPart),
    ...versions('MatrixSetDiag', setDiagonals),
  ]),
  Diag({ b, inputs: [x] }) {
    const sizes = sizesOf(b, x);
    const count = productOf(b, sizes);
    const isDiagonal = b.op(ops.Equal, [countTo(b, count, 1), countTo(b, count)]);
    return reshape(b, b.op(ops.Where, [isDiagonal, reshape(b, x, [-1]), 0]), [...sizes, ...sizes]);
  },
  DiagPart({ b, inputs: [x] }) {
    if (x.rank % 2 > 0) fail('ill-typed', `the rank must be even, and is ${x.rank}`);
    const sizes = sizesOf(b, x).slice(x.rank / 2);
    const count = productOf(b, sizes);
    const offsets = b.op(ops.Mul, [countTo(b, count), plus(b, count, 1)]);
    return reshape(b, b.op(ops.Gather, [reshape(b, x, [-1]), offsets]), sizes);
  },
  Cross({ b, inputs: [x, y] }) {
    const turned = (v: Value, by: number) => b.op(ops.Gather, [v, [0, 1, 2].map((i) => (i + by) % 3)], { axis: -1 });
    const { sub, mul } = arithmetic(b);
    return sub(mul(turned(x, 1), turned(y, 2)), mul(turned(x, 2), turned(y, 1)));
  },
  MatrixDeterminant: ({ b, inputs }) => b.op(ops.Det, inputs),
  LogMatrixDeterminant: ({ b, inputs: [x] }) => logDeterminant(b, x),
  Cholesky: ({ b, inputs: [x] }) => cholesky(b, x),
  MatrixInverse: (call) => invert(call.b, orAdjoint(call, call.inputs[0])),
  MatrixSolve: (call) => solve(call.b, orAdjoint(call, call.inputs[0]), call.inputs[1]),
  MatrixTriangularSolve(call) {
    const { b, inputs, attrs } = call;
    const triangle = b.op(ops.Trilu, [inputs[0]], { upper: !attrs.bool('lower', true) });
    return solve(b, orAdjoint(call, triangle), inputs[1]);
  },
  // A negative count keeps its whole triangle.
  MatrixBandPart: ({ b, inputs: [x, ...counts] }) =>
    counts.reduce((kept, given, side) => {
      const count = toSize(b, given);
      if (typeof count === 'number' && count < 0) return kept;
      const reach = b.op(ops.Where, [b.op(ops.Less, [count, 0]), dim.MAX_EXTENT, count]);
      return b.op(ops.Trilu, [kept, side === 0 ? b.op(ops.Neg, [reach]) : reach], { upper: side === 0 });
    }, x),
};
