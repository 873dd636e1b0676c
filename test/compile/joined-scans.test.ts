// Small Scans that do not depend on each other share a loop.
import { expect, test } from 'vitest';
import { wasmEmitter } from '../../src/backend/wasm/backend.ts';
import { Scan } from '../../src/ops/index.ts';
import { build } from '../../src/pipelines/compile.ts';
import { describeCompiled, modelFrom } from './support.ts';

const gru = (name, x, size, directions = 1) =>
  `%${name}, %${name}_last = GRU(%${x}, random[${directions}, ${3 * size}, 3], random[${directions}, ${3 * size}, ${size}],
     hidden_size=${size}, direction="${directions > 1 ? 'bidirectional' : 'forward'}")`;
const X = '%x: float32[T, 1, 3]';

/** Each has the number of loops that are left. */
const CASES = [
  [X, gru('y', 'x', 5, 2), 1],
  [X, `${gru('a', 'x', 4, 2)} %t = Tanh(%a) %n = Neg(%x) ${gru('b', 'n', 3, 2)} return %t, %b, %b_last`, 1],
  [X, `${gru('a', 'x', 3)} %s = Squeeze(%a, [1]) ${gru('b', 's', 3)}`, 2],
  [`${X}, %z: float32[N, 1, 3]`, `${gru('a', 'x', 3)} ${gru('b', 'z', 3)} return %a, %b`, 2],
];

describeCompiled(
  'joined Scans',
  CASES.map(([params, nodes]) => [params, nodes]),
);

test.each([...CASES, [X, gru('y', 'x', 64, 2), 2]])('only those that gain are joined: %#', (params, nodes, loops) => {
  const graph = build(modelFrom(params, nodes), { ...wasmEmitter({}), emit: (_, model) => model.graph }, {});
  expect(graph.allNodes().filter((node) => node.is(Scan))).toHaveLength(loops);
});
