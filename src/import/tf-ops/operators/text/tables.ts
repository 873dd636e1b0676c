// Hash tables whose entries are constants.
import { fail } from '../../../../base/errors.ts';
import * as ops from '../../../../ops/index.ts';
import { requireConstant } from '../../../common/values.ts';
import { type Converter, type Converters, type Edge, realTensor, Table } from '../../converter.ts';

export const tableOf = (edge: Edge): Table =>
  edge instanceof Table ? edge : fail('unsupported', 'only a static hash table is supported');

const entriesOf = (edge: Edge) =>
  tableOf(edge).entries ??
  fail('unsupported', tableOf(edge).whyEmpty ?? 'the hash table is not filled from constants in the model');

const create: Converter = ({ attrs }) => {
  attrs.ignore('container', 'shared_name', 'use_node_name_sharing', 'key_dtype', 'value_dtype');
  return new Table();
};

const initialize: Converter = ({ edges: [table, ...operands], attrs }) => {
  attrs.ignore('Tout');
  const [keys, values] = operands.map((operand) => requireConstant(realTensor(operand), "a hash table's content"));
  if (keys.size !== values.size) fail('invalid-model', `a hash table has ${keys.size} keys and ${values.size} values`);
  const positions = [...new Map(Array.from(keys.values(), (key, i) => [key, i])).values()];
  const distinct = (column: typeof keys) => column.take([positions.length], positions);
  tableOf(table).entries = { keys: distinct(keys), values: distinct(values) };
  return [];
};

const find: Converter = ({ b, edges: [table, ...operands], attrs }) => {
  attrs.ignore('Tout');
  const { keys, values } = entriesOf(table);
  const [x, fallback] = operands.map(realTensor);
  return ops.lookUp(b, x, keys, values, fallback);
};

const size: Converter = ({ b, edges: [table] }) => b.scalar('int64', entriesOf(table).keys.size);

/** A mutable table is read as the checkpoint fills it. Inserting and removing are not supported. */
export const TABLES: Converters = {
  HashTable: create,
  HashTableV2: create,
  MutableHashTableV2: create,
  InitializeTable: initialize,
  InitializeTableV2: initialize,
  LookupTableImportV2: initialize,
  LookupTableSize: size,
  LookupTableSizeV2: size,
  LookupTableFind: find,
  LookupTableFindV2: find,
};
