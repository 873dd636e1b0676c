import { expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import * as dim from '../../../src/dim/index.ts';
import { convolve } from '../../../src/import/tf-ops/channels-last.ts';
import { batchToSpace, spaceToBatch } from '../../../src/import/tf-ops/space-to-batch.ts';
import { Builder } from '../../../src/ir/builder.ts';
import { tensorType } from '../../../src/ir/types.ts';
import * as ops from '../../../src/ops/index.ts';

/** The attributes of the last convolution, where one lies between the two moves. */
function between(shape, batched, unbatched) {
  const b = new Builder();
  const pairs = (...amounts) => b.constant(Tensor.of('int32', [2, 2], amounts));
  const blocks = spaceToBatch(b, b.region.addParam(tensorType('float32', shape)), batched, pairs(2, 4, 3, 3));
  const y = convolve(b, blocks, b.constant(Tensor.zeros('float32', [2, 2, 2, 1])), undefined, {});
  batchToSpace(b, y, unbatched, pairs(0, 1, 0, 0));
  return b.region.nodes().findLast((node) => node.is(ops.Conv)).attrs;
}

test.each([[[1, 6, 12, 2]], [[dim.named('N'), dim.named('H'), dim.named('W'), 2]]])(
  'a convolution of batched blocks is a dilated one (%#)',
  (shape) => expect(between(shape, [2, 3], [2, 3])).toMatchObject({ dilations: [2, 3], pads: [2, 3, 3, 3] }),
);

test('it is not, where the blocks are put back in another way', () => {
  expect(between([1, 6, 12, 2], [2, 3], [3, 2]).dilations).toEqual([1, 1]);
});

test.each([
  [[1], [2]],
  [undefined, [1]],
])('a Squeeze of the axes %j leaves a batch of one', (axes, dilated) => {
  const b = new Builder();
  const none = b.constant(Tensor.zeros('int32', [1, 2]));
  const blocks = spaceToBatch(b, b.region.addParam(tensorType('float32', [1, 8, 2])), [2], none);
  const y = convolve(
    b,
    b.op(ops.Unsqueeze, [blocks, [1]]),
    b.constant(Tensor.zeros('float32', [1, 2, 2, 3])),
    undefined,
    {},
  );
  expect(batchToSpace(b, b.op(ops.Squeeze, [y, axes]), [2], none).shape).toEqual([1, 6, 3]);
  expect(b.region.nodes().findLast((node) => node.is(ops.Conv)).attrs.dilations).toEqual([1, ...dilated]);
});
