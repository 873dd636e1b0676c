import { expect, test } from 'vitest';
import { choosePorts, edgesOf, withUniqueNames } from '../../../src/import/common/ports.ts';
import { prune } from '../../../src/import/common/prune.ts';

const named = (names) => names.map((name) => ({ name, edge: name }));

/** A node is 'results = operands', with a letter for each edge. */
const graphOf = (nodes, rest = {}) => ({
  nodes,
  inputsOf: (node) => [...node.split(' = ')[1]],
  outputsOf: (node) => [...node.split(' = ')[0]],
  noun: 'letter',
  inputs: named(['x', 'z', 'u']),
  outputs: named(['y']),
  edges: () => named([...nodes.join('').replace(/\W/g, '')]),
  ...rest,
});

const graph = graphOf(['ab = x', 'c = a', 'y = cz', 'd = bu']);

test.each([
  [{}, 'xzu', 'y'],
  [{ outputs: ['c:0'] }, 'x', 'c'],
  [{ inputs: ['c'] }, 'cz', 'y'],
  [{ inputs: ['z', 'z'] }, 'zx', 'y'],
  [{ inputs: ['a'], outputs: ['d', 'y'] }, 'axzu', 'dy'],
])('the ports under %j', (options, inputs, outputs) => {
  const ports = choosePorts(graph, options);
  expect([edgesOf(ports.inputs).join(''), edgesOf(ports.outputs).join('')]).toEqual([inputs, outputs]);
});

test('an input that only the state needs is kept', () => {
  expect(edgesOf(choosePorts({ ...graph, stateOutputs: ['d'] }, { outputs: ['c'] }).inputs)).toEqual(['x', 'u']);
});

test('an alias is accepted, and is not suggested', () => {
  const aliased = graphOf(['y = x'], { aliases: () => [{ name: 'last', edge: 'y' }] });
  expect(choosePorts(aliased, { outputs: ['last'] }).outputs).toEqual([{ name: 'last', edge: 'y' }]);
  expect(() => choosePorts(aliased, { outputs: ['lost'] })).toThrow(
    expect.objectContaining({ code: 'unknown-name', hint: "Choose from 'y', 'x'." }),
  );
});

test('pruning sorts the nodes, and keeps effects and what they may see', () => {
  const unsorted = graphOf(['y = a', 'w = x', 'a = x', ' = z', 'd = x'], {
    isEffect: (node) => node === ' = z',
    controlsOf: (node) => (node === ' = z' ? ['w = x'] : []),
  });
  expect(prune(unsorted, ['y']).nodes).toEqual(['a = x', 'y = a', 'w = x', ' = z']);
});

test('a name that is taken gains its position until it is not', () => {
  const names = withUniqueNames(named(['a', 'a_2', 'a', 'a'])).map(({ name }) => name);
  expect(names).toEqual(['a', 'a_2', 'a_2_2', 'a_3']);
});
