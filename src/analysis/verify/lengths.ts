// Holds a model that was given lengths to its source: with padding after each row, it must give what that gives with none.
import { isFloat } from '../../base/dtype.ts';
import { isError } from '../../base/errors.ts';
import { stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import type { Value } from '../../ir/graph.ts';
import type { ImportedModel } from '../../pipelines/import.ts';
import type { WithLengths } from '../../pipelines/lengths.ts';
import { Baseline, runTensors } from './baseline.ts';
import { type CheckOptions, type Findings, runStages } from './checks.ts';
import type { Stage } from './stages.ts';

type Source = NonNullable<WithLengths['withoutLengths']>;

/** Twice as long. Floats are padded with other numbers, which would show in a result, and ids and masks with zeros. */
function padded(tensor: Tensor, axis: number): Tensor {
  const { dtype, dims } = tensor;
  const padding = isFloat(dtype)
    ? Tensor.of(
        dtype,
        dims,
        Array.from(tensor.numbers(), (x) => 2 * x),
      )
    : Tensor.zeros(dtype, dims);
  return Tensor.concat([tensor, padding], axis);
}

/** Nothing where the result is a size, or has time in some other form, such as merged with the batch. */
function withoutPadding(
  result: Tensor,
  { tensor: { shape, contents }, region }: Value,
  times: readonly Dim[],
): Tensor | undefined {
  const isFed = (size: Dim) => region.params.some(({ tensor }) => tensor.shape?.includes(size));
  const isPlain = (size: Dim) => typeof size === 'number' || isFed(size);
  if (contents || !shape?.every(isPlain)) return undefined;
  const dims = result.dims.map((size, axis) => (times.includes(shape[axis]) ? size / 2 : size));
  return result.take(dims, stridedOffsets(dims, stridesOf(result.dims), 0));
}

function lengthsStage(model: WithLengths, { axes }: Source, mayPad: boolean): Stage {
  const { params, results } = model.graph;
  const times = [...axes].map(([input, axis]) => params[input].shape[axis]);
  const [[input, axis]] = axes;
  const pad = (feed: Tensor, i: number) =>
    (params[i].tensor.shape ?? []).reduce(
      (x: Tensor, size, along) => (times.includes(size) ? padded(x, along) : x),
      feed,
    );
  return {
    name: 'lengths',
    isWhole: true,
    prepare: async (_, options) => async (given) => {
      const lengths = given[given.length - 1];
      const feeds = given.with(
        -1,
        Tensor.generate('int32', lengths.dims, () => given[input].dims[axis]),
      );
      const unpadded = runTensors(model, feeds, options);
      if (!mayPad || times.some((time) => typeof time === 'number')) return unpadded;
      try {
        const withPadding = runTensors(model, feeds.map(pad), options);
        return withPadding.map((result, i) => withoutPadding(result, results[i], times) ?? unpadded[i]);
      } catch (error) {
        // The model may have a longest sequence.
        if (!isError(error, 'runtime', 'ill-typed')) throw error;
        return unpadded;
      }
    },
  };
}

/** `calls` are runs of the model, whose last input is the lengths. */
export async function checkLengths(
  model: WithLengths & Partial<Pick<ImportedModel, 'notices'>>,
  calls: readonly Baseline[],
  options: CheckOptions,
): Promise<Findings> {
  const { withoutLengths: source, notices = [] } = model;
  if (!source) return { checks: [] };
  const baselines = calls.map(
    ({ feeds }) =>
      new Baseline(source.model, feeds, options, {
        execute: (how) => runTensors(source.model, feeds.slice(0, -1), how),
      }),
  );
  const seesPadding = notices.some(({ code }) => code === 'padding-seen');
  return runStages([lengthsStage(model, source, !seesPadding)], baselines, options);
}
