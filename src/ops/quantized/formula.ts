// The fuser cuts a long chain of elementwise nodes into several kernels, which repeat the work that they share.
// A function of some hundred nodes is therefore given to it as one expression.
import { assert } from '../../base/errors.ts';
import type { AttrSchema, AttrsOf } from '../../ir/attrs.ts';
import { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { asList, defineOp } from '../../ir/op.ts';
import { erased, tensorType } from '../../ir/types.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';

const scalarOf = (element: Expr): Operand => ({ kind: 'tensor', dtype: element.dtype, shape: [], at: () => element });

/** What `build` makes of one element. It may use only scalar constants, and operators that lower to `elementwise`. */
function formulaOf(build: (b: Builder, x: Value) => Value, x: Expr, outer: LowerContext): Expr {
  const b = new Builder();
  const param = b.region.addParam(tensorType(x.dtype, []));
  const result = build(b, param);
  const operands = new Map([[param, scalarOf(x)]]);
  const context: LowerContext = Object.assign(Object.create(outer), {
    elementwise: (given: readonly Operand[], combine: (...elements: Expr[]) => Expr) =>
      scalarOf(combine(...given.map((operand) => operand.at([])))),
  });
  for (const { op, inputs, attrs, outputs } of b.region.nodes()) {
    const [output] = outputs;
    if (!output) continue;
    const { constant } = output;
    const [lowered] = constant
      ? [{ ...scalarOf(e.literal(constant.dtype, constant.numbers()[0])), constant }]
      : asList(
          op.lower?.(
            inputs.map((input) => input && operands.get(input)),
            attrs,
            context,
          ),
        );
    assert(lowered, `${op.name} is no formula`);
    operands.set(output, lowered);
  }
  return (operands.get(result) as Operand).at([]);
}

/** An operator of one int32 that `build` spells out. With `tabulated`, it is looked up in a table of that many int16. */
export const defineFormula = <S extends AttrSchema>(
  name: string,
  attrs: S,
  build: (b: Builder, x: Value, attrs: AttrsOf<S>) => Value,
  tabulated?: number,
) =>
  defineOp({
    name,
    inputs: ['x'],
    attrs,
    elementwise: true,
    infer: ([x]) => erased(x),
    decompose: (b, [x], given) => build(b, x, given),
    lower(operands, given, context) {
      const formula = (element: Expr) => formulaOf((b, x) => build(b, x, given), element, context);
      const buffer = tabulated && context.table(JSON.stringify([name, given]), 'int16', tabulated, formula);
      if (!buffer) return context.elementwise(operands, formula);
      // No lane may read outside the table, whatever it holds.
      const entry = (x: Expr) => e.load({ buffer, index: 0, offset: e.clamp(x, 0, tabulated - 1) });
      return context.elementwise(operands, (x) => e.cast(entry(x), 'int32'));
    },
  });
