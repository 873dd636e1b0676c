// Walks graphs, subgraphs and the bodies of local functions.

import { fail, isError, type SourceNode } from '../../base/errors.ts';
import { checkLimit } from '../../base/limits.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { CarriedDetails, ForeignSpelling } from '../../codec/onnx/carried.ts';
import { ASSERTION_PREFIX, isDefaultDomain } from '../../codec/onnx/opsets.ts';
import type {
  AttributeProto,
  FunctionProto,
  GraphProto,
  NodeProto,
  OperatorSetId,
  TypeProto,
} from '../../codec/onnx/schema.ts';
import { subgraphsOf } from '../../codec/onnx/schema.ts';
import { STANDARD_OPERATORS } from '../../codec/onnx/signatures.ts';
import { decodeSparseTensor, decodeTensor, type ExternalFiles, encodeTensor } from '../../codec/onnx/tensors.ts';
import type { Builder } from '../../ir/builder.ts';
import { qualifiedName } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { type AnyOp, asList, type Replacement } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../common/attributes.ts';
import { buildCustom, registeredOperator } from '../common/custom.ts';
import { prune } from '../common/prune.ts';
import type { ImportSession } from '../common/session.ts';
import { ValueTable } from '../common/values.ts';
import { attributeValue, coerce } from './attributes.ts';
import { type Converter, standard, standardOp } from './call.ts';
import { CONTROL } from './control.ts';
import { capturedBy, dataflowOf, isAssertion } from './dataflow.ts';
import { buildExtension, extensionOp } from './extensions.ts';
import { inlinedSize } from './inlining.ts';
import { RECURRENT } from './recurrent.ts';
import { RETIRED } from './retired.ts';
import { decodeForeignType } from './types.ts';
import { VERSIONED } from './versions.ts';

const CONVERTERS = new Map<string, Converter>(Object.entries({ ...VERSIONED, ...RETIRED, ...CONTROL, ...RECURRENT }));

/** The operators of the default domain that can be read, the retired ones too. */
export const operatorsRead = (): string[] => [
  ...new Set([...STANDARD_OPERATORS.filter(standardOp), ...CONVERTERS.keys()]),
];

export interface Scope {
  readonly b: Builder;
  readonly values: ValueTable;
  readonly opsets: ReadonlyMap<string, number>;
  /** What the file declares of values, which matters only for those that foreign nodes make. */
  readonly declared: () => ReadonlyMap<string | undefined, TypeProto | undefined>;
  /** Inside a function: its attributes, the functions that are being inlined, and the name of the call. */
  readonly inlining?: {
    readonly attributes: ReadonlyMap<string | undefined, AttributeProto>;
    readonly stack: readonly FunctionProto[];
    readonly absent: ReadonlySet<string>;
    readonly prefix: string;
  };
}

export const opsetsOf = (imports: readonly OperatorSetId[]): Map<string, number> =>
  new Map(imports.map(({ domain = '', version = 1 }) => [isDefaultDomain(domain) ? '' : domain, version]));

export function declaredTypes(graph: Pick<GraphProto, 'value_info'> & Partial<GraphProto>): Scope['declared'] {
  let types: ReturnType<Scope['declared']> | undefined;
  return () => {
    types ??= new Map([...graph.value_info, ...(graph.output ?? [])].map(({ name, type }) => [name, type]));
    return types;
  };
}

const functionKey = (domain = '', name = '', overload = '') => JSON.stringify([domain, name, overload]);

export class GraphReader {
  readonly #session: ImportSession;
  readonly #files: ExternalFiles;
  readonly #carried: CarriedDetails;
  readonly #functions: ReadonlyMap<string, FunctionProto>;
  readonly foreignOperators = new Set<string>();
  readonly #sizes = new Map<FunctionProto, number>();

  constructor(session: ImportSession, files: ExternalFiles, functions: FunctionProto[], carried: CarriedDetails) {
    this.#session = session;
    this.#files = files;
    this.#carried = carried;
    this.#functions = new Map(functions.map((each) => [functionKey(each.domain, each.name, each.overload), each]));
  }

  /** Imports what `outputs` need. The scope holds the `given` names already. */
  read(graph: GraphProto, scope: Scope, outputs: readonly string[], given: ReadonlySet<string>, whole = true): void {
    const { nodes, read } = prune(dataflowOf(graph.node, whole), outputs, given);
    const define = (name: string | undefined, decode: () => Tensor) => {
      if (name && read.has(name) && !given.has(name)) scope.values.set(name, scope.b.constant(decode(), name));
    };
    for (const proto of graph.initializer) define(proto.name, () => decodeTensor(proto, this.#files));
    for (const proto of graph.sparse_initializer)
      define(proto.values?.name, () => decodeSparseTensor(proto, this.#files));
    for (const node of nodes) this.#readNode(node, scope, (name) => read.has(name) && !given.has(name));
  }

  #readNode(node: NodeProto, scope: Scope, isWanted: (name: string) => boolean): void {
    const prefix = scope.inlining?.prefix ?? '';
    const source: SourceNode = { name: prefix + (node.name || node.output[0] || ''), op: node.op_type ?? '' };
    if (node.doc_string) this.#carried.nodeDocs.set(source, node.doc_string);
    const build = () => {
      const values = asList(this.#convert(node, scope, source));
      const missing = node.output.findIndex((name, i) => name && isWanted(name) && !values[i]);
      return missing < 0 ? values : fail('unsupported', `result ${missing + 1} of ${source.op} is not supported`);
    };
    const results = this.#session.node(source, scope.b, build, () => node.input.map((name) => scope.values.peek(name)));
    for (const [i, name] of node.output.entries()) {
      if (!name || !isWanted(name)) continue;
      const value = results?.[i];
      if (!value) scope.values.block(name, this.#session.blocked);
      else scope.values.set(name, Object.assign(value, { name: value.name ?? prefix + name }));
    }
  }

  #convert(node: NodeProto, scope: Scope, source: SourceNode): Replacement {
    const { b, values, inlining } = scope;
    const { op_type: type = '' } = node;
    const attributes = inlining ? resolveReferences(node, inlining.attributes) : node.attribute;
    const readInputs = () => {
      const inputs = node.input.map((name) => (name && !inlining?.absent.has(name) ? values.get(name) : undefined));
      return inputs.slice(0, inputs.findLastIndex(Boolean) + 1).map((value) => value && b.local(value));
    };
    const { options } = this.#session;
    const custom = registeredOperator(options, isDefaultDomain(node.domain) ? type : `${node.domain}.${type}`);
    if (custom) return buildCustom(custom, b, readInputs(), () => this.#attributes(attributes).all());
    const local = this.#functions.size > 0 && this.#functions.get(functionKey(node.domain, type, node.overload));
    if (local) return this.#inline(local, readInputs(), attributes, scope, source);
    const extension = extensionOp(node);
    if (extension) return this.#extend(extension, { ...node, attribute: attributes }, readInputs(), scope);
    if (!isDefaultDomain(node.domain))
      return this.#passThrough({ ...node, attribute: attributes }, readInputs(), scope);
    if (isAssertion(node)) {
      const message = (node.name ?? '').slice(ASSERTION_PREFIX.length);
      b.node(ops.Assert, [b.op(ops.Equal, [readInputs()[1], 0])], { message });
    }

    const convert = CONVERTERS.get(type) ?? (standardOp(type) && standard);
    if (!convert) fail('unsupported', `the operator ${type} is not supported`);
    const attrs = this.#attributes(attributes);
    // A hint about memory, in the first version of many operators.
    attrs.ignore('consumed_inputs');
    const results = convert({
      b,
      type,
      opset: scope.opsets.get('') ?? this.#carried.opset,
      inputs: readInputs(),
      attrs,
      outputCount: node.output.length,
      subgraph: (graph, inner, args) => this.#readSubgraph(graph, { ...scope, b: inner }, args),
    });
    attrs.finish();
    return results;
  }

  #attributes(protos: readonly AttributeProto[]): Attributes {
    return new Attributes(
      protos.map((proto) => [proto.name ?? '', attributeValue(proto, this.#files)]),
      { coerce },
    );
  }

  /** A node that asks for more than we know of its operator can still be written back. */
  #extend(op: AnyOp, node: NodeProto, inputs: readonly (Value | undefined)[], scope: Scope): readonly Value[] {
    try {
      return buildExtension(scope.b, op, node, inputs, this.#attributes(node.attribute));
    } catch (error) {
      if (!isError(error, 'unsupported')) throw error;
      return this.#passThrough(node, inputs, scope, error.reason);
    }
  }

  #readSubgraph(graph: GraphProto, outer: Scope, args: readonly Value[]): Value[] {
    const constants = new Set(graph.initializer.map(({ name }) => name));
    const params = graph.input
      .map(({ name = '' }) => name)
      .filter((name, i) => i < args.length || !constants.has(name));
    if (params.length !== args.length)
      fail('invalid-model', `a subgraph has ${params.length} inputs, and is given ${args.length}`);
    const values = new ValueTable(outer.values);
    for (const [i, name] of params.entries()) values.set(name, Object.assign(args[i], { name }));
    const outputs = graph.output.map(({ name = '' }) => name);
    this.read(graph, { ...outer, values, declared: declaredTypes(graph) }, outputs, new Set(params));
    return outputs.map((name) => values.get(name));
  }

  /** For each node, in subgraphs too, the function that it calls. */
  #callsIn(nodes: readonly NodeProto[]): (FunctionProto | undefined)[] {
    return nodes.flatMap((node) => [
      this.#functions.get(functionKey(node.domain, node.op_type, node.overload)),
      ...subgraphsOf(node).flatMap((graph) => this.#callsIn(graph.node)),
    ]);
  }

  #inline(
    body: FunctionProto,
    args: readonly (Value | undefined)[],
    attributes: readonly AttributeProto[],
    outer: Scope,
    source: SourceNode,
  ): (Value | undefined)[] {
    const stack = outer.inlining?.stack ?? [];
    if (stack.includes(body)) fail('invalid-model', `the function ${body.name} calls itself`);
    checkLimit(
      'nodes',
      inlinedSize(body, (caller) => this.#callsIn(caller.node), this.#sizes),
      'a function expands to',
    );
    const values = new ValueTable();
    for (const [i, name] of body.input.entries()) if (args[i]) values.set(name, args[i]);
    const scope: Scope = {
      b: outer.b,
      values,
      opsets: new Map([...outer.opsets, ...opsetsOf(body.opset_import)]),
      declared: declaredTypes({ value_info: body.value_info }),
      inlining: {
        attributes: new Map([...body.attribute_proto, ...attributes].map((proto) => [proto.name, proto])),
        stack: [...stack, body],
        absent: new Set(body.input.filter((_, i) => !args[i])),
        prefix: `${source.name}/`,
      },
    };
    const { nodes, read } = prune(dataflowOf(body.node), body.output, new Set(body.input));
    for (const node of nodes) this.#readNode(node, scope, (name) => read.has(name));
    return body.output.map((name) => (values.has(name) ? values.get(name) : undefined));
  }

  #passThrough(
    node: NodeProto,
    inputs: readonly (Value | undefined)[],
    scope: Scope,
    reason?: string,
  ): readonly Value[] {
    const { domain = '', op_type: type = '' } = node;
    const label = qualifiedName(domain, type);
    const subgraphs = subgraphsOf(node);
    if (subgraphs.some((graph) => capturedBy(graph).length > 0))
      fail('unsupported', `${label} has a subgraph that reads values from outside it`);
    this.foreignOperators.add(label);
    const spelling: ForeignSpelling = {
      domain,
      type,
      version: scope.opsets.get(domain) ?? 1,
      attributes: node.attribute.map((proto) => this.#selfContained(proto)),
      named: node.output.map(Boolean),
      innerOpset: subgraphs.length > 0 ? scope.opsets.get('') : undefined,
    };
    const results = node.output.map((name) => decodeForeignType(scope.declared().get(name)));
    return scope.b.ops(ops.Foreign, inputs, { label, reason, spelling, results });
  }

  /** The attribute with its external data brought inside, since the written model has other files. */
  #selfContained(proto: AttributeProto): AttributeProto {
    const inline = (tensor: GraphProto['initializer'][number]) =>
      tensor.data_location ? encodeTensor(decodeTensor(tensor, this.#files), tensor.name) : tensor;
    const inlineGraph = (graph: GraphProto): GraphProto => ({
      ...graph,
      initializer: graph.initializer.map(inline),
      node: graph.node.map((node) => ({ ...node, attribute: node.attribute.map((each) => this.#selfContained(each)) })),
    });
    const { t, tensors, g, graphs } = proto;
    return {
      ...proto,
      t: t && inline(t),
      tensors: tensors.map(inline),
      g: g && inlineGraph(g),
      graphs: graphs.map(inlineGraph),
    };
  }
}

/** A reference to an attribute that the call leaves out, and that has no default, is no attribute. */
const resolveReferences = (node: NodeProto, given: ReadonlyMap<string | undefined, AttributeProto>) =>
  node.attribute.flatMap((proto) => {
    const actual = proto.ref_attr_name ? given.get(proto.ref_attr_name) : proto;
    return actual ? [{ ...actual, name: proto.name }] : [];
  });
