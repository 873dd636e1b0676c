// What the converter of one MXNet operator is given.
import { type DType, isDType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import type { SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { formatShape } from '../../ir/types.ts';
import { Attributes, type Coercion, standardCoercion } from '../common/attributes.ts';
import type { Scope } from './scope.ts';

export type Converter = (call: Call) => Value | readonly Value[];
export type Converters = Readonly<Record<string, Converter>>;

/** Attributes that any node may have, for training, placement or tuning. */
const INERT =
  /^(__.*__|num_args|workspace|cudnn_(off|tune)|ctx)$|(^|_)(lr_mult|wd_mult|ctx_group|force_mirroring|mirror_stage|profiler_scope)$/;

/** A tuple of one may be written without its brackets. */
const coerce: Coercion = (value, kind) =>
  typeof value === 'number' && (kind === 'ints' || kind === 'floats') ? [value] : standardCoercion(value, kind);

export const attributesOf = ({ attrs }: SymbolNode): Attributes =>
  new Attributes(
    [...attrs].filter(([name]) => !INERT.test(name)),
    { coerce },
  );

/** Bounds what a count in a file can make us build. */
const MAX_COUNT = 2 ** 16;

export function countIn(attrs: Attributes, name: string, fallback?: number): number {
  const count = attrs.int(name, fallback);
  return count >= 1 && count <= MAX_COUNT ? count : fail('invalid-model', `the attribute '${name}' is ${count}`);
}

export class Call {
  readonly b: Builder;
  readonly scope: Scope;
  readonly node: SymbolNode;
  readonly attrs: Attributes;
  readonly inputs: readonly Value[];

  constructor(scope: Scope, node: SymbolNode) {
    this.b = scope.b;
    this.scope = scope;
    this.node = node;
    this.attrs = attributesOf(node);
    this.inputs = scope.operandsOf(node);
  }

  /** The first operand. */
  get x(): Value {
    return this.input(0);
  }

  input(position: number, rank?: number): Value {
    const value = this.inputs[position] ?? fail('invalid-model', `operand ${position} is missing`);
    if (rank === undefined || value.rank === rank) return value;
    return fail('ill-typed', `operand ${position} must have rank ${rank}, and is ${formatShape(value.shape)}`);
  }

  /** An attribute that may be `None`. */
  optionalInt(name: string): number | undefined {
    return this.attrs.has(name) ? this.attrs.int(name) : undefined;
  }

  /** An attribute that names an axis of the first operand. */
  axis(name: string, fallback?: number): number {
    return normalizeAxis(this.attrs.int(name, fallback), this.x.rank);
  }

  /** Whether an attribute is `None`, where that differs from leaving it out. */
  isNone(name: string): boolean {
    return this.node.attrs.get(name) === null;
  }

  dtype(fallback: DType, name = 'dtype'): DType {
    const given = this.attrs.raw(name) ?? -1;
    if (given === -1) return fallback;
    return isDType(given) && given !== 'string' && given !== 'unknown'
      ? given
      : fail('unsupported', `the element type '${given}' is not supported`);
  }

  /** A tuple with an entry for each of `length` axes. An empty one stands for `fallback` on each. */
  perAxis(name: string, length: number, fallback?: number): readonly number[] {
    const given = this.attrs.ints(name, fallback === undefined ? undefined : []);
    if (given.length === 0 && fallback !== undefined) return new Array(length).fill(fallback);
    return given.length === length
      ? given
      : fail('invalid-model', `'${name}' needs ${length} entries, and is (${given})`);
  }
}
