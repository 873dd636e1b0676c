// What lies between two convolutions should leave the channels innermost, as the first gave them.
import { expect, test } from 'vitest';
import { everyStatement, expressionsOf } from '../../src/loop-ir/code.ts';
import { nodesOf } from '../../src/loop-ir/transform.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { modelFrom } from './support.ts';

/** WebAssembly takes a vector apart, or builds one by lanes, wherever it changes a layout. */
const movesLanes = (model) =>
  everyStatement(toProgram(model).run).some((statement) =>
    nodesOf(...expressionsOf(statement)).some(
      ({ op, dtype }) => dtype === 'float32' && (op === 'pack' || op === 'lane'),
    ),
  );

const between = (nodes) =>
  modelFrom(
    '%x: float32[1, 3, 8, 8]',
    `%c = Conv(%x, random[8, 3, 1, 1]) ${nodes}
     %d = Conv(%m, random[8, 1, 3, 3], group=8, pads=[1, 1, 1, 1]) ReduceMax(%d, [2, 3])`,
  );

test.each([
  '%m = Resize(%c, _, float32[4]{1, 1, 2, 2}, mode="linear")',
  '%m = Gather(%c, [0, 0, 5, 2, 7, 7, 1, 4], axis=3)',
  '%m = ConvTranspose(%c, random[8, 8, 2, 2], strides=[2, 2])',
])('%s', (nodes) => expect(movesLanes(between(nodes))).toBe(false));

test('an exchange of the channels for another axis is seen', () =>
  expect(movesLanes(between('%m = Transpose(%c, perm=[0, 3, 2, 1])'))).toBe(true));
