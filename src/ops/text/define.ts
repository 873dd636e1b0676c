// Operators that apply one of the functions of base/strings to each string.
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { type Callee, type Element, functionOf } from '../../base/strings/callee.ts';
import * as functions from '../../base/strings/functions.ts';
import { Tensor } from '../../base/tensor.ts';
import type { AttrSchema, Attrs, AttrsInit, AttrsOf } from '../../ir/attrs.ts';
import type { Node } from '../../ir/graph.ts';
import { defineOp, type Op } from '../../ir/op.ts';
import { type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import { mapElements } from '../elementwise/define.ts';

interface Definition<S extends AttrSchema> {
  readonly name: string;
  readonly attrs?: S;
  callee(attrs: AttrsOf<S>): Callee;
}

export function shapeIn({ dtype, shape }: TensorType, wanted: DType = 'string'): Shape | undefined {
  return dtype === wanted || dtype === 'unknown'
    ? shape
    : fail('ill-typed', `expected ${wanted === 'string' ? 'strings' : wanted}, and got ${dtype}`);
}

/** The function that a node applies, if its operator is one of these. */
export const calleeOf = ({ op, attrs }: Node): Callee | undefined =>
  (op as { callee?(attrs: Attrs): Callee }).callee?.(attrs);

/** `takes` has the names and the types of the operands, which broadcast. */
export function defineStringFunction<S extends AttrSchema = Record<never, never>>({
  takes = { x: 'string' },
  gives,
  callee,
  ...schema
}: Definition<S> & { takes?: Record<string, DType>; gives: DType }): Op<AttrsOf<S>, AttrsInit<S>> {
  const dtypes = Object.values(takes);
  const op = defineOp<['...operands'], S>({
    ...schema,
    inputs: Object.keys(takes).map((name) => `${name}:tensor`) as ['...operands'],
    elementwise: true,
    infer: (operands, _, context) =>
      tensorType(gives, context.broadcast(...operands.map((operand, i) => shapeIn(operand, dtypes[i])))),
    evaluate: (operands, attrs, { dims }) =>
      mapElements(gives, dims(), operands, functionOf(callee(attrs), functions) as (...args: Element[]) => Element),
  });
  return Object.assign(op, { callee });
}

/** It gives the parts along a new last axis, padded with empty strings, and their counts. */
export function defineSplit<S extends AttrSchema>({ callee, ...schema }: Definition<S>): Op<AttrsOf<S>, AttrsInit<S>> {
  const op = defineOp<['x'], S>({
    ...schema,
    inputs: ['x'],
    infer: ([x], _, context) => [
      tensorType('string', shapeIn(x)?.concat(context.fresh())),
      tensorType('int64', x.shape),
    ],
    evaluate([x], attrs) {
      const split = functionOf(callee(attrs), functions);
      const rows = Array.from(x.values(), (string) => split(string) as string[]);
      const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
      return [
        Tensor.generate('string', [...x.dims, width], (i) => rows[Math.floor(i / width)][i % width] ?? ''),
        Tensor.generate('int64', x.dims, (i) => rows[i].length),
      ];
    },
  });
  return Object.assign(op, { callee });
}
