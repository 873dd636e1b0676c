// The graph in a `-symbol.json`, as every version of MXNet writes it.

import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { isJsonObject, type Json, parseJson } from '../json.ts';
import { type Literal, parseLiteral } from './literals.ts';

/** One result of a node. There is one object for each. */
export interface Edge {
  readonly node: SymbolNode;
  readonly index: number;
}

export interface SymbolNode {
  readonly op: string;
  readonly name: string;
  readonly attrs: ReadonlyMap<string, Literal>;
  readonly inputs: readonly Edge[];
  readonly subgraphs: readonly SymbolGraph[];
  /** Its first result, and those others that the file speaks of, by index. */
  readonly results: Map<number, Edge>;
}

export interface SymbolGraph {
  /** Each comes after those that it reads. */
  readonly nodes: readonly SymbolNode[];
  readonly heads: readonly Edge[];
}

export interface SymbolFile extends SymbolGraph {
  /** Whether shapes follow NumPy. Otherwise no tensor is a scalar, and a size of 0 is one that is not known. */
  readonly hasNumpyShapes: boolean;
}

/** A weight or an input. */
export const isVariable = (node: SymbolNode): boolean => node.op === 'null';

export const resultOf = (node: SymbolNode, index = 0): Edge =>
  getOrInsert(node.results, index, () => ({ node, index }));

function makeNode(fields: Omit<SymbolNode, 'results'>): SymbolNode {
  return resultOf({ ...fields, results: new Map() }).node;
}

const MAX_DEPTH = 64;
/** As `mxnet_version` counts: 0.8.0, for a file that names none. */
const OLDEST = 800;

const damaged = (what: string): never => fail('invalid-model', `the symbol file is damaged: ${what}`);

const listOf = (json: Json | undefined, what: string): readonly Json[] =>
  Array.isArray(json) ? json : damaged(`${what} are not a list`);

function edgeOf(json: Json, nodes: readonly SymbolNode[], user: string): Edge {
  const [position, index] = Array.isArray(json) ? json : [];
  const node = typeof position === 'number' ? nodes[position] : undefined;
  const isIndex = Number.isInteger(index) && index >= 0;
  return node && isIndex && (index === 0 || !isVariable(node))
    ? resultOf(node, index)
    : damaged(`${user} reads a result that nothing before it makes`);
}

/** The key for attributes changed twice. */
function attributesOf(tables: readonly (Json | undefined)[], name: string): Map<string, Literal> {
  const entries = tables.flatMap((table = {}) =>
    isJsonObject(table) ? Object.entries(table) : damaged(`the attributes of '${name}' are not a table`),
  );
  return new Map(
    entries.map(([key, text]) => [
      key,
      typeof text === 'string' ? parseLiteral(text) : damaged(`the attribute '${key}' of '${name}' is not text`),
    ]),
  );
}

/** Before 0.9.0, a batch normalisation did not list its statistics. */
function unlistedInputs({ op, name, inputs }: SymbolNode): SymbolNode[] {
  const missing = op.startsWith('BatchNorm') && inputs.length === 3 ? ['moving_mean', 'moving_var'] : [];
  return missing.map((role) =>
    makeNode({
      op: 'null',
      name: name ? `${name}_${role}` : role,
      attrs: new Map(),
      inputs: [],
      subgraphs: [],
    }),
  );
}

function graphOf(json: Json, version: number, depth: number): SymbolGraph {
  if (!isJsonObject(json)) return damaged('a graph is not a table');
  if (depth > MAX_DEPTH) fail('limit', `subgraphs are nested more than ${MAX_DEPTH} deep`);
  const listed: SymbolNode[] = [];
  const nodes: SymbolNode[] = [];
  for (const item of listOf(json.nodes, 'the nodes')) {
    if (!isJsonObject(item) || typeof item.op !== 'string' || typeof item.name !== 'string')
      return damaged(`node ${listed.length} lacks its operator or its name`);
    const { op, name } = item;
    const attrs = attributesOf([item.attr, item.param, item.attrs], name);
    // Before 0.9.5, this meant all axes and not the last.
    if (version < 905 && /^arg(max|min)$/.test(op) && attrs.get('axis') === -1) attrs.delete('axis');
    const inputs = listOf(item.inputs, `the inputs of '${name}'`).map((edge) => edgeOf(edge, listed, `'${name}'`));
    const subgraphs = listOf(item.subgraphs ?? [], `the subgraphs of '${name}'`).map((graph) =>
      graphOf(graph, version, depth + 1),
    );
    const node = makeNode({ op, name, attrs, inputs, subgraphs });
    const unlisted = version < 900 ? unlistedInputs(node) : [];
    inputs.push(...unlisted.map((variable) => resultOf(variable)));
    listed.push(node);
    nodes.push(...unlisted, node);
  }
  return { nodes, heads: listOf(json.heads, 'the heads').map((edge) => edgeOf(edge, listed, 'a head')) };
}

export function decodeSymbol(bytes: Uint8Array): SymbolFile {
  const json = parseJson(bytes);
  /** The graph's own attributes are pairs of a type and a value. */
  const setting = (key: string): number | undefined => {
    const pair = isJsonObject(json) && isJsonObject(json.attrs) ? json.attrs[key] : undefined;
    return Array.isArray(pair) && typeof pair[1] === 'number' ? pair[1] : undefined;
  };
  return { ...graphOf(json, setting('mxnet_version') ?? OLDEST, 0), hasNumpyShapes: Boolean(setting('is_np_shape')) };
}
