// What all the subgraphs of one import share.
import { getOrInsert } from '../../base/arrays.ts';
import { sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { reachable } from '../../base/traversal.ts';
import type { TfliteFile } from '../../codec/tflite/file.ts';
import * as options from '../../codec/tflite/options.ts';
import type { Operator, SubGraph, TensorInfo } from '../../codec/tflite/schema.ts';
import { decodeTensor, dtypeOf } from '../../codec/tflite/tensors.ts';
import type { ImportSession, State } from '../common/session.ts';
import { Table, Variable } from '../tf-ops/converter.ts';
import type { TfliteOptions } from './options.ts';
import { quantizationOf } from './quantization.ts';

export class Program {
  readonly file: TfliteFile;
  readonly session: ImportSession<TfliteOptions>;
  /** The variables that outlive a call. */
  readonly states = new Map<Variable, State>();
  readonly #variables = new Map<string | TensorInfo, Variable>();
  readonly #tables = new Map<number, Table>();
  readonly #constants = new Map<TensorInfo, Tensor | undefined>();

  constructor(file: TfliteFile, session: ImportSession<TfliteOptions>) {
    this.file = file;
    this.session = session;
  }

  /** A resource variable by its name, or a variable tensor. */
  variable(key: string | TensorInfo): Variable {
    const make = () => new Variable(typeof key === 'string' ? key : key.name, false);
    return getOrInsert(this.#variables, key, make);
  }

  /** The variable or the table whose handle an operator gives. */
  resourceOf(operator: Operator): Variable | Table | undefined {
    const { name } = this.file.kindOf(operator);
    if (name === 'HASHTABLE')
      return getOrInsert(this.#tables, options.optionsOf(operator, options.Hashtable).table_id, () => new Table());
    if (name !== 'VAR_HANDLE') return undefined;
    const { container, shared_name } = options.optionsOf(operator, options.VarHandle);
    return this.variable(container ? `${container}/${shared_name}` : shared_name);
  }

  constant(info: TensorInfo): Tensor | undefined {
    return getOrInsert(this.#constants, info, () => {
      // A constant with no elements, or a sparse one that is all zeros, has no data.
      const data = this.file.dataOf(info) ?? (info.sparsity && sourceOf(new Uint8Array()));
      if (data) return decodeTensor(info, data);
      return info.shape.includes(0) ? Tensor.zeros(dtypeOf(info), info.shape) : undefined;
    });
  }

  /** The subgraphs that an operator runs on every call. */
  calleesOf(operator: Operator): SubGraph[] {
    const { name, isCustom } = this.file.kindOf(operator);
    const schema = isCustom ? undefined : CALLERS.get(name);
    const fields = Object.values(schema ? options.optionsOf(operator, schema) : {});
    return fields.filter((field) => typeof field === 'number').map((index) => this.file.subgraph(index));
  }

  /** These subgraphs, and all that they run. */
  reachableFrom(roots: readonly SubGraph[]): SubGraph[] {
    return [...reachable(roots, ({ operators }) => operators.flatMap((operator) => this.calleesOf(operator)))];
  }

  /** Whether running these subgraphs may change a variable. */
  mayAssign(roots: readonly SubGraph[]): boolean {
    return this.reachableFrom(roots).some(
      ({ tensors, operators }) =>
        tensors.some((info) => info.is_variable) ||
        operators.some((operator) => this.file.kindOf(operator).name === 'ASSIGN_VARIABLE'),
    );
  }
}

/** Every number in these options is a subgraph. */
const CALLERS = new Map<string, options.Options<object>>([
  ['IF', options.If],
  ['WHILE', options.While],
  ['STABLEHLO_COMPOSITE', options.Composite],
]);

/** A variable tensor starts as zeros. Only for int8 does the interpreter take the zero point into account. */
export function initialValueOf(info: TensorInfo): Tensor {
  const { shape, name } = info;
  if (shape.some((size) => size < 0)) fail('invalid-model', `the variable '${name}' has the shape [${shape}]`);
  const dtype = dtypeOf(info);
  const zero = dtype === 'int8' ? (quantizationOf(info)?.zeros[0] ?? 0) : 0;
  return new Tensor(dtype, shape, () => Tensor.generate(dtype, shape, () => zero).data);
}
