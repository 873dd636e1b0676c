// What lies between two convolutions should leave the channels innermost, as the first gave them.
import { expect, test } from 'vitest';
import { sum } from '../../src/base/arrays.ts';
import { blocksOf, expressionsOf } from '../../src/loop-ir/code.ts';
import { nodesOf } from '../../src/loop-ir/transform.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { modelFrom } from './support.ts';

const isLaneMove = ({ op, dtype }) => dtype === 'float32' && (op === 'pack' || op === 'lane');

/** How many times a vector is built by lanes, or a lane taken from one. That is how WebAssembly changes a layout. */
const laneMovesIn = (block) =>
  sum(
    block.map(
      (statement) =>
        nodesOf(...expressionsOf(statement)).filter(isLaneMove).length +
        (statement.count ?? 1) * sum(blocksOf(statement).map(laneMovesIn)),
    ),
  );

/** The image has 512 vectors. A few moves are for what has an entry for each channel. */
const movesLanes = (model) => laneMovesIn(toProgram(model).run) >= 512;

const between = (nodes) =>
  modelFrom(
    '%x: float32[1, 3, 8, 8]',
    `%c = Conv(%x, random[32, 3, 1, 1]) ${nodes}
     %d = Conv(%m, random[32, 1, 3, 3], group=32, pads=[1, 1, 1, 1]) ReduceMax(%d, [2, 3])`,
  );

test.each([
  '%m = Resize(%c, _, float32[4]{1, 1, 2, 2}, mode="linear")',
  '%m = Gather(%c, [0, 0, 5, 2, 7, 7, 1, 4], axis=3)',
  '%g = Reshape(%c, [1, 4, 8, 8, 8]) %t = Transpose(%g, perm=[0, 1, 2, 4, 3]) %m = Reshape(%t, [1, 32, 16, 4])',
  '%m = GroupNormalization(%c, random[32], random[32], num_groups=2)',
  '%g = Reshape(%c, [1, 2, -1]) %n = InstanceNormalization(%g, random[2], random[2]) %m = Reshape(%n, [1, 32, 8, 8])',
  '%m = ConvTranspose(%c, random[32, 32, 2, 2], strides=[2, 2])',
])('%s', (nodes) => expect(movesLanes(between(nodes))).toBe(false));

test('an exchange of the channels for another axis is seen', () =>
  expect(movesLanes(between('%t = Transpose(%c, perm=[0, 3, 2, 1]) %m = Reshape(%t, [1, 32, 8, 8])'))).toBe(true));
