// Assignments to slices of a fed cache, as PyTorch exports them.
import { expect, test } from 'vitest';
import { forEachIndex } from '../../src/base/indexing.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { describeCompiled, kernelsIn, modelFrom } from './support.ts';

/** The index tuples of a box, as a constant. */
function box(starts, lengths, change = (tuples) => tuples) {
  const tuples = [];
  forEachIndex(lengths, (index) => tuples.push(index.map((position, k) => position + starts[k])));
  return `int64[${lengths}, ${lengths.length}]{${change(tuples)}}`;
}

const CACHES = '%cache: float32[2, 3, 6, 40], %x: float32[3, 2, 40]';

/** Shifts three parts of one layer's cache, each of which is read after the last was written. */
const LAYER = (layer, from, to) => {
  const steps = [0, 1, 2].map(
    (
      i,
    ) => `%old${layer}${i} = Slice(%c${layer}${i}, [${2 * i}], [${2 * i + 2}], [1]) %new${layer}${i} = Add(%old${layer}${i}, %x)
      %c${layer}${i + 1} = ScatterND(%c${layer}${i}, ${box([0, 2 * i], [3, 2])}, %new${layer}${i})`,
  );
  return `%c${layer}0 = Gather(${from}, int64[]{${layer}}) ${steps.join(' ')}
    %row${layer} = Reshape(%c${layer}3, [1, 3, 6, 40]) ${to} = ScatterND(${from}, int64[1, 1]{${layer}}, %row${layer})`;
};
const BOTH_LAYERS = `${LAYER(0, '%cache', '%half')} ${LAYER(1, '%half', '%all')}`;

const ONE_SIZE = { sizes: [{}] };

describeCompiled('assignments to a fed tensor', [
  [CACHES, BOTH_LAYERS, ONE_SIZE],
  [CACHES, `${LAYER(1, '%cache', '%half')} return %half, %c11`, ONE_SIZE],
  [
    '%c: float32[3, 6, 40], %x: float32[3, 2, 40]',
    `ScatterND(%c, ${box([0, 3], [3, 2], (tuples) => tuples.with(1, tuples[2]).with(2, tuples[1]))}, %x)`,
    ONE_SIZE,
  ],
  ['%c: float32[3, 6, 40], %x: float32[3, 2, 40]', `ScatterND(%c, ${box([0, -2], [3, 2])}, %x)`, ONE_SIZE],
  [
    '%c: float32[3, 6, 40], %x: float32[3, 2, 40]',
    `ScatterND(%c, ${box([0, 1], [3, 2])}, %x, reduction="add")`,
    ONE_SIZE,
  ],
  ['%c: float32[4, 6, 40], %x: float32[3, 2, 40]', `ScatterND(%c, ${box([1, 1], [3, 2])}, %x)`, ONE_SIZE],
]);

test('a cache that is assigned piece by piece is written once', () => {
  expect(kernelsIn(toProgram(modelFrom(CACHES, BOTH_LAYERS)).run)).toHaveLength(6);
});
