// The operators that look inside strings, as calls of the runtime.
import { getOrInsert } from '../../base/arrays.ts';
import { DTYPES, type DType, isInteger } from '../../base/dtype.ts';
import type { Callee } from '../../base/strings/callee.ts';
import { changeCase } from '../../base/strings/functions.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { concat, countTo, larger, reshape, sizeOf, sliceAxis, unsqueeze } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { calleeOf } from '../../ops/text/define.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { HIGH_WORD, PART_COUNT } from '../../runtime/header.ts';
import type { CallLayout, CallType } from '../../runtime/manifest.ts';

function wordsOf(element: Expr): Expr[] {
  if (DTYPES[element.dtype].bits < 64) return [element];
  const bits = element.dtype === 'int64' ? element : e.bitcast(element, 'int64');
  return [bits, e.shr(bits, 32)].map((word) => e.cast(word, 'int32'));
}

function callFor(code: Code, index: number, elements: readonly Expr[], to: DType): Expr {
  const wordFrom = (callee: number, words: readonly Expr[]) => {
    const word = code.variable(e.callRuntime(callee, words));
    code.require(e.eq(word, word), 'an operator on strings failed');
    return e.cast(word, 'int32');
  };
  const low = wordFrom(index, elements.flatMap(wordsOf));
  if (DTYPES[to].bits < 64) return low;
  const high = e.cast(wordFrom(HIGH_WORD, []), 'int64');
  const bits = e.or(e.shl(high, 32), e.and(e.cast(low, 'int64'), 2 ** 32 - 1));
  return to === 'int64' ? bits : e.bitcast(bits, to);
}

/** Applies one of the model's calls to each element of operands of one shape. It is a routine, so no worker runs it. */
export const RuntimeCall = defineOp({
  name: 'RuntimeCall',
  inputs: ['...operands:tensor'],
  attrs: { index: attr.int(), to: attr.dtype() },
  infer: (operands, { to }, context) => tensorType(to, context.broadcast(...operands.map(({ shape }) => shape))),
  lower(operands, { index, to }, context) {
    const sources = operands.map((_, i) => context.stored(context.elementwise(operands, (...elements) => elements[i])));
    const result = context.allocate(to, context.shape);
    context.routine((code) =>
      code.forEach(context.shape, (at) => {
        const elements = sources.map((source) => source.at(at));
        code.store(result.access(at), callFor(code, index, elements, to));
      }),
    );
    return result;
  },
});

/** The rules that write such calls, and the calls that they have written. */
export class RuntimeCalls {
  readonly calls: CallLayout[] = [];
  readonly #indices = new Map<string, number>();

  readonly rules: readonly Rule[] = [
    defineRule('call-runtime', 'any', (node, b) => {
      const callee = calleeOf(node);
      if (!callee) return undefined;
      if (node.outputs.length > 1) return this.#split(b, callee, node.input(0));
      const { dtype } = node.output;
      return ops.castTo(b, this.#call(b, callee, node.operands, dtype === 'bool' ? 'int32' : dtype), dtype);
    }),
    defineRule('cast-strings', ops.Cast, (node, b) => this.#cast(b, node.input(0), node.attrs.to)),
    defineRule('normalize-strings', ops.StringNormalizer, (node, b) => {
      const { case_change_action: action, is_case_sensitive, locale = '', stopwords = [] } = node.attrs;
      const recased = (x: Value, isUpper: boolean) => this.#call(b, ['changeCase', isUpper, locale], [x], 'string');
      let words = reshape(b, node.input(0), [-1]);
      if (stopwords.length > 0) {
        const dropped = is_case_sensitive ? stopwords : stopwords.map(changeCase(false, locale));
        const keys = Tensor.vector('string', [...new Set(dropped)]);
        const found = b.op(ops.KeyIndex, [is_case_sensitive ? words : recased(words, false)], { keys });
        words = b.op(ops.Compress, [words, b.op(ops.Equal, [found, keys.size])], { axis: 0 });
      }
      const changed = action === 'NONE' ? words : recased(words, action === 'UPPER');
      const row = sliceAxis(b, b.op(ops.Pad, [changed, [0, 1]]), 0, 0, larger(b, sizeOf(b, words, 0), 1));
      return unsqueeze(b, row, node.input(0).rank === 2 ? [0] : []);
    }),
  ];

  #indexOf(call: CallLayout): number {
    return getOrInsert(this.#indices, JSON.stringify(call), () => this.calls.push(call) - 1);
  }

  #call(b: Builder, callee: Callee, operands: readonly Value[], to: DType): Value {
    const takes = operands.map(({ dtype }) => dtype as CallType);
    return b.op(RuntimeCall, operands, { index: this.#indexOf({ callee, takes, gives: to as CallType }), to });
  }

  #split(b: Builder, callee: Callee, x: Value): Value[] {
    const index = this.#indexOf({ callee, takes: ['string'], gives: 'parts' });
    const lengths = b.op(RuntimeCall, [x, b.scalar('int32', PART_COUNT)], { index, to: 'int32' });
    const counts = ops.castTo(b, lengths, 'int64');
    const width = b.op(ops.ReduceMax, [concat(b, [reshape(b, counts, [-1]), b.ints([0])], 0)], { keepdims: false });
    const places = ops.castTo(b, countTo(b, width), 'int32');
    return [b.op(RuntimeCall, [unsqueeze(b, x, [-1]), places], { index, to: 'string' }), counts];
  }

  #cast(b: Builder, x: Value, to: DType): Value {
    if (x.dtype === to) return x;
    if (to !== 'string') {
      const parsed = isInteger(to)
        ? this.#call(b, ['parseInteger'], [x], 'int64')
        : this.#call(b, ['parseFloating'], [x], 'float64');
      return ops.castTo(b, parsed, to);
    }
    if (DTYPES[x.dtype].kind === 'float') return this.#call(b, ['formatFloat'], [ops.castTo(b, x, 'float64')], to);
    return this.#call(b, ['formatInteger'], [x.dtype === 'uint64' ? x : ops.castTo(b, x, 'int64')], to);
  }
}
