// Calibration. One pass over the samples finds each activation's extremes, and a second how much of them to clip.
import { sum } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { arithmetic } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { rangeOf as heldBy } from '../../ops/quantized/index.ts';
import type { Range } from '../../passes/quantize/levels.ts';
import { covering, type RangeOf } from '../../passes/quantize/plan.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import { addSummaries, PROBE, type Summary, twinOf } from './probes.ts';
import { running } from './runs.ts';
import type { Sample } from './samples.ts';

/** A value this large is a mask, or stands for infinity. */
const MAX_MAGNITUDE = 2 ** 24;

/** Of the largest magnitude. A rare outlier is not worth making every step coarser for. */
const SHARES = [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3];

/** For each value, its summary over all the steps of all the samples. */
async function summarize(
  model: Model,
  values: ReadonlySet<Value>,
  summary: Summary,
  samples: readonly Sample[],
  options: RunOptions,
  stage: string,
): Promise<Map<Value, Float64Array>> {
  if (values.size === 0) return new Map();
  const { twin, originals } = twinOf(model);
  const originalOf = (value: Value) => originals.get(value) ?? value;
  const watched = [...originals.keys()].filter((value) => values.has(originalOf(value)));
  const sizeFor = (value: Value) => summary.sizeFor(originalOf(value));
  const of: Summary['of'] = (b, x, value) => summary.of(b, x, originalOf(value));
  const { probed, order } = addSummaries(twin, watched, { ...summary, sizeFor, of });
  const totals = new Float64Array(sum(order.map(sizeFor))).fill(summary.neutral);
  const join = summary.join === ops.ReduceMax ? Math.max : (a: number, b: number) => a + b;
  await running(model, probed, options, async (run) => {
    for (const [done, sample] of samples.entries()) {
      options.onProgress?.({ stage, done, total: samples.length });
      await run(sample, {
        onCall(results) {
          for (const [i, part] of (results[PROBE].data as Float32Array).entries()) totals[i] = join(totals[i], part);
        },
      });
    }
  });
  const summaries = new Map<Value, Float64Array>();
  let start = 0;
  for (const value of order) {
    summaries.set(originalOf(value), totals.subarray(start, start + sizeFor(value)));
    start += sizeFor(value);
  }
  return summaries;
}

const EXTREMES: Summary = {
  sizeFor: () => 2,
  join: ops.ReduceMax,
  neutral: -Infinity,
  of(b, x) {
    const ends = [b.op(ops.Neg, [x]), x].map((signed) => b.op(ops.ReduceMax, [signed], { keepdims: false }));
    return b.op(
      ops.Concat,
      ends.map((end) => b.op(ops.Reshape, [end, [1]])),
      { axis: 0 },
    );
  },
};

function clipped([low, high]: Range, share: number): Range {
  const most = share * Math.max(-low, high);
  return [Math.max(low, -most), Math.min(high, most)];
}

/** For each share, the sum of the squared errors in bytes that cover it. */
const squaredErrors = (ranges: ReadonlyMap<Value, Range>): Summary => ({
  sizeFor: () => SHARES.length,
  join: ops.ReduceSum,
  neutral: 0,
  of(b, x, value) {
    const { sub, mul, min, max } = arithmetic(b);
    const candidates = SHARES.map((share) => covering('uint8', clipped(ranges.get(value) as Range, share)));
    const column = (numbers: readonly number[]) => Tensor.of('float32', [SHARES.length, 1], numbers);
    const steps = candidates.map(({ scales }) => scales[0]);
    const [low, high] = [0, 1].map((end) => column(candidates.map((how) => heldBy(how)[end])));
    const row = b.op(ops.Reshape, [x, [1, -1]]);
    const levels = b.op(ops.Round, [mul(min(max(row, low), high), column(steps.map((step) => 1 / step)))]);
    const errors = sub(mul(levels, column(steps)), row);
    return b.op(ops.ReduceSum, [mul(errors, errors), [1]], { keepdims: false });
  },
});

const isHeld = ([low, high]: Range): boolean => low <= high && Math.max(-low, high) <= MAX_MAGNITUDE;

function rangeOfConstant(constant: Tensor): Range | undefined {
  const numbers = Array.from(constant.numbers());
  const range = [Math.min, Math.max].map((pick) => numbers.reduce((a, b) => pick(a, b), 0)) as [number, number];
  return isHeld(range) ? range : undefined;
}

/** `wanted` has the values whose ranges `RangeOf` will be asked for, with whether in bytes. */
export async function calibrate(
  model: Model,
  wanted: ReadonlyMap<Value, boolean>,
  samples: readonly Sample[],
  options: RunOptions,
): Promise<RangeOf> {
  const whole = new Map<Value, Range>();
  for (const [value, [below, high]] of await summarize(
    model,
    new Set(wanted.keys()),
    EXTREMES,
    samples,
    options,
    'calibrating',
  )) {
    // One that was always zero, such as a first state or a mask with no padding, has told nothing of its range.
    if (isHeld([-below, high]) && (below !== 0 || high !== 0)) whole.set(value, [-below, high]);
  }
  const inBytes = new Set([...whole.keys()].filter((value) => wanted.get(value)));
  const errors = await summarize(model, inBytes, squaredErrors(whole), samples, options, 'choosing ranges');
  return (value, dtype) => {
    if (value.constant) return rangeOfConstant(value.constant);
    const range = whole.get(value);
    const each = dtype === 'int16' ? undefined : errors.get(value);
    return range && each ? clipped(range, SHARES[each.indexOf(Math.min(...each))] ?? 1) : range;
  };
}

/** For each value, the largest magnitude at each position of its last axis, whose length is given. */
export function channelPeaks(
  model: Model,
  widths: ReadonlyMap<Value, number>,
  samples: readonly Sample[],
  options: RunOptions,
) {
  const sizeFor = (value: Value) => widths.get(value) as number;
  const of: Summary['of'] = (b, x, value) =>
    b.op(ops.ReduceMax, [b.op(ops.Abs, [b.op(ops.Reshape, [x, [-1, sizeFor(value)]])]), [0]], { keepdims: false });
  return summarize(model, new Set(widths.keys()), { ...EXTREMES, sizeFor, of }, samples, options, 'finding outliers');
}
