// The JSON of a `.pt2`, after PyTorch's torch/_export/serde/schema.yaml.
import { fail } from '../../base/errors.ts';
import { isJsonObject, type Json, type JsonObject, numeralIn, parseJson, parseJsonObject } from '../json.ts';
import { ComplexNumber, Device } from './objects.ts';
import type { Literal } from './python.ts';
import { isRowMajor, type Layout, type ScalarType, scalarTypeBy } from './tensors.ts';

export type Argument =
  | { readonly kind: 'literal'; readonly value: Literal | Device }
  | { readonly kind: 'name'; readonly name: string }
  | { readonly kind: 'list'; readonly items: readonly Argument[] }
  | { readonly kind: 'graph'; readonly graph: Graph }
  /** Such as an object of a C++ class. */
  | { readonly kind: 'other'; readonly tag: string };

export interface GraphNode {
  readonly name: string;
  /** The path of the module that it is a part of, such as `encoder.layers.0`. */
  readonly module?: string;
  /** Such as `torch.ops.aten.add.Tensor`. */
  readonly target: string;
  readonly args: readonly Argument[];
  readonly keywords: ReadonlyMap<string, Argument>;
  readonly outputs: readonly Argument[];
}

interface TensorMeta {
  readonly type: ScalarType;
  /** An open size is a SymPy expression. */
  readonly sizes: readonly (number | string)[];
  /** As it was for the example's sizes. */
  readonly isContiguous: boolean;
}

export interface Graph {
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly nodes: readonly GraphNode[];
  tensor(name: string): TensorMeta | undefined;
  /** The SymPy expression of an integer. */
  integer(name: string): number | string | undefined;
}

/** What one of the graph's inputs or outputs is for. `target` is the path of a weight or a buffer. */
interface Role {
  readonly kind: string;
  readonly target?: string;
}

/** How values were nested before they were flattened. Only a dictionary has keys, and only a leaf no children. */
export interface Tree {
  readonly children?: readonly Tree[];
  readonly keys?: readonly string[];
}

export interface Program {
  readonly graph: Graph;
  readonly inputRoles: readonly Role[];
  readonly outputRoles: readonly Role[];
  /** The names of `forward`'s parameters, with the tree of each. */
  readonly parameters: readonly (readonly [name: string, tree: Tree])[];
  readonly outputTree?: Tree;
  readonly ranges: ReadonlyMap<string, { readonly min: number; readonly max: number }>;
  /** Python expressions that the export assumed to hold. */
  readonly guards: readonly string[];
}

const damaged = (what: string): never => fail('invalid-model', `the exported program is damaged: ${what} is missing`);
const object = (json: Json | undefined): JsonObject => (isJsonObject(json) ? json : damaged('an object'));
const list = (json: Json | undefined): readonly Json[] => (Array.isArray(json) ? json : damaged('a list'));
const text = (json: Json | undefined): string => (typeof json === 'string' ? json : damaged('a string'));

const number = (json: Json | undefined): number =>
  typeof json === 'number' ? json : Number(numeralIn(json) ?? damaged('a number'));

function integer(json: Json | undefined): bigint {
  // Python's booleans are integers too.
  const digits = numeralIn(json) ?? String(typeof json === 'boolean' ? Number(json) : number(json));
  return /^-?\d{1,20}$/.test(digits) ? BigInt(digits) : damaged('an integer');
}

/** The one field of a union. */
const variant = (json: Json | undefined): [tag: string, content: Json | undefined] =>
  Object.entries(object(json))[0] ?? damaged('a tag');

const entry = (table: Json | undefined, key: string): Json | undefined =>
  isJsonObject(table) && Object.hasOwn(table, key) ? table[key] : undefined;

const literal = (value: Literal | Device): Argument => ({ kind: 'literal', value });

const listOf = (item: (json: Json) => Argument) => (json: Json | undefined) =>
  ({ kind: 'list', items: list(json).map(item) }) as const;

const asTensor = (json: Json | undefined): Argument => ({ kind: 'name', name: text(object(json).name) });
const asInt = (json: Json | undefined) => literal(integer(json));
/** Infinities and NaN are written as strings. */
const asFloat = (json: Json | undefined) => literal(typeof json === 'string' ? Number(json) : number(json));
const asBool = (json: Json | undefined) => literal(Boolean(json));
const asString = (json: Json | undefined) => literal(text(json));

const ARGUMENTS = new Map<string, (content: Json | undefined) => Argument>(
  Object.entries({
    as_none: () => literal(null),
    as_name: (json) => ({ kind: 'name', name: text(json) }),
    as_tensor: asTensor,
    as_tensors: listOf(asTensor),
    as_nested_tensors: listOf(listOf(asTensor)),
    as_int: asInt,
    as_ints: listOf(asInt),
    as_int_lists: listOf(listOf(asInt)),
    as_float: asFloat,
    as_floats: listOf(asFloat),
    as_bool: asBool,
    as_bools: listOf(asBool),
    as_string: asString,
    as_strings: listOf(asString),
    as_complex: (json) => literal(new ComplexNumber(number(object(json).real), number(object(json).imag))),
    as_optional_tensor: argument,
    as_optional_tensors: listOf(argument),
    as_sym_int: argument,
    as_sym_ints: listOf(argument),
    as_sym_float: argument,
    as_sym_floats: listOf(argument),
    as_sym_bool: argument,
    as_sym_bools: listOf(argument),
    // Enumerations take the numbers that TorchScript has for them.
    as_scalar_type: (json) => literal(BigInt(scalarTypeBy('exported', number(json)).code)),
    as_memory_format: (json) => literal([0n, 0n, 2n, 3n, 1n][number(json)] ?? null),
    as_layout: () => literal(0n),
    as_device: () => literal(new Device()),
    as_graph: (json) => ({ kind: 'graph', graph: graph(object(json).graph) }),
  } satisfies Record<string, (content: Json | undefined) => Argument>),
);

function argument(json: Json | undefined): Argument {
  const [tag, content] = variant(json);
  return ARGUMENTS.get(tag)?.(content) ?? { kind: 'other', tag };
}

const POSITIONAL = 1;

/** The stack has `KEY,PATH,CLASS` for each module that was entered. PyTorch makes one up for a node that it adds. */
function moduleIn(metadata: Json | undefined): string | undefined {
  const stack = isJsonObject(metadata) && metadata.nn_module_stack;
  return (typeof stack === 'string' && /,(?!_empty_nn_module_stack)([\w.]+),[^,;]*$/.exec(stack)?.[1]) || undefined;
}

function node(json: Json): GraphNode {
  const { name, target, inputs, outputs, metadata } = object(json);
  const given = list(inputs).map(object);
  // Old files do not say how an argument was passed. Its name serves then, if it has one.
  const isPositional = (input: JsonObject) => (input.kind ? input.kind === POSITIONAL : !input.name);
  const results = list(outputs).map(argument);
  return {
    name: typeof name === 'string' ? name : results[0]?.kind === 'name' ? results[0].name : '',
    module: moduleIn(metadata),
    target: text(target),
    args: given.filter(isPositional).map(({ arg }) => argument(arg)),
    keywords: new Map(
      given.filter((input) => !isPositional(input)).map((input) => [text(input.name), argument(input.arg)]),
    ),
    outputs: results,
  };
}

function size(json: Json | undefined): number | string {
  const [tag, content] = variant(json);
  return tag === 'as_expr' ? text(object(content).expr_str) : Number(integer(content));
}

/** What a size or a stride was for the example, or NaN. */
function hint(json: Json): number {
  const [tag, content] = variant(json);
  return Number(tag === 'as_expr' ? entry(object(content).hint, 'as_int') : content);
}

const tensorMeta = ({ dtype, sizes, strides }: JsonObject): TensorMeta => ({
  isContiguous: isRowMajor({ sizes: list(sizes).map(hint), strides: list(strides).map(hint) }),
  type: scalarTypeBy('exported', number(dtype)),
  sizes: list(sizes).map(size),
});

function graph(json: Json | undefined): Graph {
  const { inputs, outputs, nodes, tensor_values, sym_int_values } = object(json);
  const described = <T>(found: Json | undefined, read: (fields: JsonObject) => T) =>
    found ? read(object(found)) : undefined;
  return {
    inputs: list(inputs).map(argument),
    outputs: list(outputs).map(argument),
    nodes: list(nodes).map(node),
    tensor: (name) => described(entry(tensor_values, name), tensorMeta),
    integer: (name) => described(entry(sym_int_values, name), size),
  };
}

function role(json: Json): Role {
  const [kind, content] = variant(json);
  const { parameter_name, buffer_name, tensor_constant_name } = object(content);
  const target = parameter_name ?? buffer_name ?? tensor_constant_name;
  return { kind, target: target === undefined ? undefined : text(target) };
}

function tree(json: Json | undefined): Tree {
  const { type, context, children_spec } = object(json);
  if (!type) return {};
  const children = list(children_spec).map(tree);
  const keys = typeof context === 'string' && context.startsWith('[') ? list(parseJson(context)) : [];
  const areKeys = keys.length === children.length && keys.every((key) => typeof key !== 'object');
  return { children, keys: areKeys ? keys.map(String) : undefined };
}

/** A tree is saved as JSON within a string, after the number of its version. */
const savedTree = (json: Json | undefined): Tree => tree(list(parseJson(text(json)))[1]);

function callSignature(json: Json | undefined): Pick<Program, 'parameters' | 'outputTree'> {
  if (!json) return { parameters: [] };
  const { in_spec, out_spec, forward_arg_names } = object(json);
  const trees = savedTree(in_spec).children?.flatMap(({ children = [] }) => children) ?? [];
  const names = list(forward_arg_names ?? []).map(text);
  const parameters = names.length === trees.length ? names.map((name, i) => [name, trees[i]] as const) : [];
  return { parameters, outputTree: savedTree(out_spec) };
}

const NEWEST_SCHEMA = 8;

export function readProgram(bytes: Uint8Array): Program {
  const { graph_module, range_constraints, guards_code, schema_version } = parseJsonObject(bytes, ['arg']);
  if (typeof schema_version === 'number')
    fail('unsupported', 'the program is from PyTorch 2.2 or older, and PyTorch itself no longer reads those', {
      hint: 'Export it again, with PyTorch 2.5 or later.',
    });
  const major = number(object(schema_version).major);
  if (major > NEWEST_SCHEMA)
    fail('unsupported', `the program has schema ${major}, and the newest that is supported is ${NEWEST_SCHEMA}`);
  const module = object(graph_module);
  const { input_specs, output_specs } = object(module.signature);
  const ranges = Object.entries(object(range_constraints)).map(([symbol, range]) => {
    const { min_val, max_val } = object(range);
    return [symbol, { min: number(min_val ?? 0), max: number(max_val ?? Infinity) }] as const;
  });
  const program = {
    graph: graph(module.graph),
    inputRoles: list(input_specs).map(role),
    outputRoles: list(output_specs).map(role),
    ...callSignature(object(list(module.module_call_graph)[0] ?? {}).signature),
    ranges: new Map(ranges),
    guards: list(guards_code ?? []).map(text),
  };
  if (program.inputRoles.length !== program.graph.inputs.length) damaged('the role of an input');
  if (program.outputRoles.length !== program.graph.outputs.length) damaged('the role of an output');
  return program;
}

export interface Payload {
  readonly path: string;
  /** Absent for what is pickled: a subclass of tensor, or an object. */
  readonly raw?: { readonly type: ScalarType; readonly layout: Layout };
}

/** The index of the weights, or of the constants. */
export function readPayloads(bytes: Uint8Array): Map<string, Payload> {
  const payloads = Object.entries(object(parseJsonObject(bytes).config)).map(([name, json]): [string, Payload] => {
    const { path_name, use_pickle, tensor_meta } = object(json);
    const path = text(path_name);
    if (use_pickle) return [name, { path }];
    const meta = object(tensor_meta);
    const { type, sizes } = tensorMeta(meta);
    const strides = list(meta.strides).map(size).map(Number);
    const layout = { sizes: sizes.map(Number), strides, offset: Number(size(meta.storage_offset)) };
    return [name, { path, raw: { type, layout } }];
  });
  return new Map(payloads);
}
