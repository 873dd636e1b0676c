// Collects the nodes of an ONNX graph, and settles their names.

import type { DType } from '../../base/dtype.ts';
import { assert, fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { CarriedDetails } from '../../codec/onnx/carried.ts';
import type { AttributeProto, GraphProto, NodeProto, ValueInfoProto } from '../../codec/onnx/schema.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { ConstantPool } from './constants.ts';
import { encodeAttribute, encodeType } from './protos.ts';

/** Hands out each name once. */
class Namer {
  /** The next suffix to try for each name that is taken. */
  readonly #taken = new Map<string, number>();

  claim(hint: string): string {
    let name = hint;
    let suffix = this.#taken.get(hint);
    if (suffix !== undefined) {
      while (this.#taken.has(name)) name = `${hint}_${suffix++}`;
      this.#taken.set(hint, suffix);
    }
    this.#taken.set(name, 1);
    return name;
  }
}

/** What all the graphs of a model share. Names are unique across them, and constants lie in the top one. */
export class ModelScope {
  readonly opset: number;
  readonly carried?: CarriedDetails;
  /** A value that the source did not name gets a short name and no declared type, and a step of rounding no name. */
  readonly isTerse: boolean;
  readonly values = new Namer();
  readonly nodes = new Namer();
  readonly names = new Map<Value, string>();
  readonly constants = new ConstantPool();
  readonly domains = new Map<string, number>();
  readonly dtypes = new Set<DType>();
  readonly operators = new Map<string, number>();

  constructor(opset: number, carried: CarriedDetails | undefined, isTerse: boolean) {
    this.opset = opset;
    this.carried = carried;
    this.isTerse = isTerse;
  }
}

const ROUNDING_STEPS = new Set(['Abs', 'ReduceMax', 'Max', 'Div', 'Mul', 'Cast', 'QuantizeLinear', 'DequantizeLinear']);

export interface NodeDetails {
  readonly attributes?: readonly AttributeProto[];
  /** The node that it stands for. */
  readonly of?: Node<unknown>;
  readonly name?: string;
  readonly domain?: string;
}

export class GraphWriter {
  readonly scope: ModelScope;
  readonly #nodes: NodeProto[] = [];
  readonly #infos = new Map<string, ValueInfoProto>();

  constructor(scope: ModelScope) {
    this.scope = scope;
  }

  /** The name of a value that has been written, or of a constant, which is written when it is first needed. */
  nameOf(value: Value | Tensor | undefined): string {
    if (!value) return '';
    const { names, constants, values, dtypes } = this.scope;
    const isTensor = value instanceof Tensor;
    const name = isTensor ? undefined : names.get(value);
    if (name !== undefined) return name;
    const constant = isTensor ? value : value.constant;
    assert(constant, 'a value is read before it is written');
    dtypes.add(constant.dtype);
    return constants.nameOf(constant, () => values.claim((!isTensor && value.name) || 'const'));
  }

  /** Names a value that is about to be made, and declares its type. */
  define(value: Value, hint = value.producer?.sources[0]?.name || value.producer?.op.name || 'value'): string {
    const { names, values, dtypes, isTerse } = this.scope;
    const isBare = isTerse && !value.name;
    const name = names.get(value) ?? values.claim(value.name || (isBare ? 'v' : hint));
    names.set(value, name);
    dtypes.add(value.dtype);
    if (!isBare) this.#infos.set(name, { name, type: encodeType(value.type) });
    return name;
  }

  add(type: string, input: string[], output: string[], { attributes = [], of, name, domain }: NodeDetails = {}): void {
    const { nodes, carried, operators, isTerse } = this.scope;
    const source = of?.sources[0];
    const isBare = isTerse && ROUNDING_STEPS.has(type) && !of?.output.name;
    operators.set(type, (operators.get(type) ?? 0) + 1);
    this.#nodes.push({
      input,
      output,
      name: isBare ? undefined : nodes.claim(name ?? (source?.name || type)),
      op_type: type,
      attribute: [...attributes],
      doc_string: source && carried?.nodeDocs.get(source),
      domain,
    });
  }

  /** Adds a node of one result that no value stands for, and gives that result's name. */
  helper(type: string, inputs: string[], details?: NodeDetails): string {
    const name = this.scope.values.claim(type);
    this.add(type, inputs, [name], details);
    return name;
  }

  cast(name: string, to: DType): string {
    return this.helper('Cast', [name], { attributes: [encodeAttribute('to', { kind: 'dtype', value: to })] });
  }

  /** Makes the value under a second name. */
  copy(value: Value, name: string): void {
    const { kind, dtype } = value.type;
    if (kind === 'optional' && this.scope.opset < 16) fail('unsupported', 'passing an optional on needs opset 16');
    if (kind === 'list' && this.scope.opset < 14) {
      // Identity takes no sequence yet.
      const longer = this.helper('SequenceInsert', [this.nameOf(value), this.nameOf(Tensor.zeros(dtype, []))]);
      this.add('SequenceErase', [longer], [name]);
    } else {
      this.add('Identity', [this.nameOf(value)], [name]);
    }
  }

  /** Declares a result of a subgraph, which must be made inside it and be no other result. */
  result(value: Value, taken: readonly ValueInfoProto[]): ValueInfoProto {
    const own = value.producer && this.scope.names.get(value);
    const isFresh = own !== undefined && !taken.some(({ name }) => name === own);
    const name = isFresh ? own : this.scope.values.claim(`${value.name || 'result'}_out`);
    if (!isFresh) this.copy(value, name);
    return { name, type: encodeType(value.type) };
  }

  finish(name: string, input: ValueInfoProto[], output: ValueInfoProto[]): GraphProto {
    for (const port of [...input, ...output]) this.#infos.delete(port.name ?? '');
    const value_info = [...this.#infos.values()].filter((info) => info.type);
    return { name, node: this.#nodes, input, output, value_info, initializer: [], sparse_initializer: [] };
  }
}
