// Hash tables whose entries are constants.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, reshape, sliceAxis, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireConstant } from '../../common/values.ts';
import { type Converter, type Converters, type Edge, realTensor, Table } from '../converter.ts';

/** Up to here, comparing with every key is cheaper than a search. */
const MAX_COMPARED = 256;

const tableOf = (edge: Edge): Table =>
  edge instanceof Table ? edge : fail('unsupported', 'only a static hash table is supported');

const entriesOf = (edge: Edge) =>
  tableOf(edge).entries ?? fail('unsupported', 'the hash table is not filled from constants in the model');

/** For each element, the position of its key counting from 1, or else 0. */
function compareAll(b: Builder, x: Value, keys: Tensor): Value {
  const matches = b.op(ops.Equal, [unsqueeze(b, x, [-1]), keys]);
  const serials = Tensor.vector('int32', range(keys.size, 1));
  return b.op(ops.ReduceMax, [b.op(ops.Where, [matches, serials, 0]), [-1]], { keepdims: false });
}

/** The same for sorted keys, by a binary search that is unrolled. */
function search(b: Builder, x: Value, sorted: Tensor): Value {
  const keys = b.constant(sorted);
  let low = b.scalar('int64', 0);
  for (let left = sorted.size; left > 1; left -= left >> 1) {
    const middle = b.op(ops.Add, [low, left >> 1]);
    low = b.op(ops.Where, [b.op(ops.Less, [x, b.op(ops.Gather, [keys, middle])]), low, middle]);
  }
  return b.op(ops.Where, [b.op(ops.Equal, [x, b.op(ops.Gather, [keys, low])]), b.op(ops.Add, [low, 1]), 0]);
}

/** The same for strings, which have no order. Unique numbers what it meets in turn, and it meets the keys first. */
function intern(b: Builder, x: Value, keys: Tensor): Value {
  const [, , serials] = b.ops(ops.Unique, [concat(b, [b.constant(keys), reshape(b, x, [-1])], 0)], { sorted: false });
  const own = reshape(b, sliceAxis(b, serials, 0, keys.size, dim.MAX_EXTENT), b.op(ops.Shape, [x]));
  return b.op(ops.Where, [b.op(ops.Less, [own, keys.size]), b.op(ops.Add, [own, 1]), 0]);
}

const create: Converter = ({ attrs }) => {
  attrs.ignore('container', 'shared_name', 'use_node_name_sharing', 'key_dtype', 'value_dtype');
  return new Table();
};

const initialize: Converter = ({ edges: [table, ...operands], attrs }) => {
  attrs.ignore('Tout');
  const [keys, values] = operands.map((operand) => requireConstant(realTensor(operand), "a hash table's content"));
  if (keys.size !== values.size) fail('invalid-model', `a hash table has ${keys.size} keys and ${values.size} values`);
  const given = keys.values();
  const order = range(keys.size).sort((i, j) => (given[i] < given[j] ? -1 : Number(given[i] > given[j])));
  const distinct = order.filter((at, i) => i === 0 || given[at] !== given[order[i - 1]]);
  const [sortedKeys, sortedValues] = [keys, values].map((column) => column.take([distinct.length], distinct));
  tableOf(table).entries = { keys: sortedKeys, values: sortedValues };
  return [];
};

export const TABLES: Converters = {
  HashTableV2: create,
  InitializeTableV2: initialize,
  LookupTableImportV2: initialize,
  LookupTableSizeV2: ({ b, edges: [table] }) => b.scalar('int64', entriesOf(table).keys.size),
  LookupTableFindV2({ b, edges: [table, ...operands], attrs }) {
    attrs.ignore('Tout');
    const { keys, values } = entriesOf(table);
    const [x, fallback] = operands.map(realTensor);
    if (keys.size === 0) return b.op(ops.Expand, [fallback, b.op(ops.Shape, [x])]);
    const find = keys.dtype === 'string' ? intern : keys.size <= MAX_COMPARED ? compareAll : search;
    return b.op(ops.Gather, [b.op(ops.Concat, [unsqueeze(b, fallback, [0]), values], { axis: 0 }), find(b, x, keys)]);
  },
};
