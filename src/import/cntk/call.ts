import { fail } from '../../base/errors.ts';
import type { Primitive } from '../../codec/cntk/composite.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Attributes } from '../common/attributes.ts';
import type { Graph } from './graph.ts';
import type { Operand } from './operand.ts';

/** One primitive, on its way into the graph. */
export interface Call {
  readonly b: Builder;
  readonly attrs: Attributes;
  readonly operands: readonly Operand[];
  readonly node: Primitive;
  readonly graph: Graph;
}

export interface Converter {
  /** How many operands it takes: at least, and at most. */
  readonly arity: readonly [least: number, most: number];
  readonly convert: (call: Call, ...operands: Operand[]) => Operand | readonly Operand[];
}

export type Converters = Readonly<Record<string, Converter>>;

export const takes = (arity: number | Converter['arity'], convert: Converter['convert']): Converter => ({
  arity: typeof arity === 'number' ? [arity, arity] : arity,
  convert,
});

/** An attribute that holds axes or flags, for which `Attributes` has no reader. */
export function listIn(attrs: Attributes, name: string): readonly unknown[] {
  const list = attrs.raw(name);
  return Array.isArray(list) ? list : fail('invalid-model', `the attribute '${name}' must be a list`);
}

/** Most primitives take either `axis` or `axisVec`. */
export function axesIn(attrs: Attributes): readonly unknown[] {
  const single = attrs.raw('axis');
  return attrs.has('axisVec') ? listIn(attrs, 'axisVec') : [single];
}
