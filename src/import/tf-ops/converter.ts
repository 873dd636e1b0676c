// What the converter of one TensorFlow operator is given, and gives. It knows nothing of GraphDef, so TFLite's
// Flex operators and Keras's TFOpLambda layers can call converters too.

import { fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import { plural } from '../../base/text.ts';
import { partType } from '../../codec/tensorflow/dtypes.ts';
import type { Builder } from '../../ir/builder.ts';
import { Value } from '../../ir/graph.ts';
import type { Attributes } from '../common/attributes.ts';
import { Complex } from '../common/complex.ts';
import { checkSaved, type Declared } from '../common/saved.ts';
import { OPERAND_COUNTS } from './registry.ts';

/** The handle of a hash table. The model's initialisers are converted first, and fill it. */
export class Table {
  entries?: { readonly keys: Tensor; readonly values: Tensor };
  /** Why filling it failed. That matters only if it is read. */
  whyEmpty?: string;
}

/** The handle of a variable. What it holds depends on where it is read: see scope.ts. */
export class Variable {
  readonly name: string;
  /** A TensorFlow 1 variable, which any operator may read as if it were a tensor. */
  readonly byReference: boolean;
  /** What the checkpoint gives it. */
  saved?: Tensor;
  /** If so, what it holds has the two parts on a last axis. */
  readonly isComplex: boolean;
  readonly #declared: Declared;

  constructor(name: string, byReference: boolean, declared: Declared = {}) {
    const part = partType(declared.dtype ?? '');
    this.name = name;
    this.byReference = byReference;
    this.isComplex = part !== undefined;
    this.#declared = part ? { dtype: part, dims: declared.dims && [...declared.dims, 2] } : declared;
  }

  /** What the checkpoint gives it, which must be what the graph declares. */
  initial(): Tensor | undefined {
    if (this.saved) checkSaved(this.name, this.saved, this.#declared);
    return this.saved;
  }
}

/** The handle of a TensorArray. The elements travel on its "flow" edge, as a list. */
export class ArrayHandle {
  /** Absent where the array grows. */
  readonly size?: Value;

  constructor(size: Value | undefined) {
    this.size = size;
  }
}

/** A variant that holds a ragged tensor, or a list of such variants, which is one with another axis in front. */
export class Ragged {
  /** The lengths of the rows on each ragged axis, outermost first. */
  readonly lengths: readonly Value[];
  /** Absent in a list that has not been written yet, whose type nothing tells. */
  readonly values?: Value;

  constructor(lengths: readonly Value[], values?: Value) {
    this.lengths = lengths;
    this.values = values;
  }
}

/** Whatever an edge of a TensorFlow graph stands for. */
export type Edge = Value | Complex | Table | Variable | ArrayHandle | Ragged;

export type { ComplexTensor } from '../../codec/tensorflow/tensor.ts';

export interface Call {
  /** The operator's name, for converters that serve several. */
  readonly op: string;
  readonly b: Builder;
  /** The operands, without control dependencies. A variable that is read by reference arrives as its value. */
  readonly edges: readonly Edge[];
  /** The same, as real tensors. Reading it fails as unsupported where one is complex or a handle. */
  readonly inputs: readonly Value[];
  /**
   * A type is a DType, or 'complex64', 'complex128', 'resource', 'variant' or a quantised one such as 'quint8'.
   * A shape is an array with -1 for unknown sizes, and is absent where the rank is unknown. A tensor is a Tensor
   * or a ComplexTensor. A string is a byte string. An empty list is `[]`.
   * An attribute that holds its default may be absent.
   * Names that start with `_` are gone. Those that only repeat the operands' types or number (`T`, `Tidx`, `N`…)
   * may be left unread. Any other that is left unread fails the node.
   */
  readonly attrs: Attributes;
  readonly notify: Notify;
  /** The user's option of that name. */
  readonly legacyState?: boolean;
}

/** Gives the node's results in order. It may leave out trailing ones that only training reads. */
export type Converter = (call: Call) => Edge | readonly Edge[];
export type Converters = Readonly<Record<string, Converter>>;

const OPERAND_ATTRIBUTES = (
  'N T T1 T2 T3 Taxis Tblock_shape Tcrops Tidx Tin Tindex Tindices Tlen Tmultiples Tnumsegments Tpaddings Tparams ' +
  'Tperm Tshape Tdim Tshift Tsegmentids Tkeys Tvalues Tkey Tval TI Index SrcT'
).split(' ');

export function realTensor(edge: Edge | undefined): Value {
  if (edge instanceof Value) return edge;
  if (!edge) return fail('invalid-model', 'an operand is missing');
  return fail(
    'unsupported',
    `${edge instanceof Complex ? 'a complex' : 'a resource or variant'} operand is not supported here`,
  );
}

export function checkOperandCount(op: string, count: number): void {
  const needed = OPERAND_COUNTS.get(op) ?? 0;
  if (count < needed) fail('invalid-model', `it needs ${plural(needed, 'operand')}, and has ${count}`);
}

/** Runs a converter, and fails on any attribute that it left unread. */
export function invoke<Given extends Omit<Call, 'inputs'>>(
  converter: (call: NoInfer<Given> & Pick<Call, 'inputs'>) => Edge | readonly Edge[],
  given: Given,
): readonly Edge[] {
  const results = converter({
    ...given,
    get inputs() {
      return given.edges.map(realTensor);
    },
  });
  given.attrs.ignore(...OPERAND_ATTRIBUTES);
  given.attrs.finish();
  return [results].flat();
}
