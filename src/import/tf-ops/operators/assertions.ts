// The operators that stop a run on data that is not as the model's author expects.
import { legible } from '../../../base/byte-strings.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import { scalarOf, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex } from '../../common/complex.ts';
import { type Converter, type Converters, realTensor } from '../converter.ts';

function assertThat(b: Builder, condition: Value, message: string): void {
  if (numberIn(condition.tensor) !== 1) b.ops(ops.Assert, [scalarOf(b, condition)], { message, optional: true });
}

export const assertAll = (b: Builder, tests: Value, message: string): void =>
  assertThat(b, tests.tensor.shape?.length === 0 ? tests : b.op(ops.ReduceMin, [tests], { keepdims: false }), message);

/** Of the `data` that TensorFlow would print, the message keeps the constant strings. */
export function assertion(b: Builder, condition: Value, data: readonly unknown[]): [] {
  const words = data.map((item) => {
    const text = item instanceof Value && item.dtype === 'string' ? item.constant : undefined;
    return text ? Array.from(text.values(), (string) => legible(String(string)).trim()).join(' ') : '…';
  });
  assertThat(b, condition, `assertion failed: ${words.join(' ').trim()}`);
  return [];
}

const checkNumerics: Converter = ({ b, inputs: [x], attrs }) => {
  const message = `${legible(attrs.string('message', ''))}: the tensor holds NaN or an infinity`;
  assertAll(b, b.op(ops.Less, [b.op(ops.Abs, [x]), Infinity]), message);
  return x;
};

export const ASSERTIONS: Converters = {
  Assert({ b, edges: [condition, ...data], attrs }) {
    attrs.ignore('summarize');
    return assertion(b, realTensor(condition), data);
  },
  CheckNumerics: checkNumerics,
  CheckNumericsV2: checkNumerics,
  EnsureShape({ b, edges: [edge], attrs }) {
    const x = edge instanceof Complex ? edge.re : edge;
    if (!attrs.has('shape') || !(x instanceof Value) || x.type.kind !== 'tensor') {
      attrs.ignore('shape');
      return edge;
    }
    const sizes = attrs.ints('shape');
    const message = `the tensor must have the shape [${sizes.map((size) => (size < 0 ? '?' : size)).join(', ')}]`;
    const ranked = b.op(ops.Equal, [x.tensor.shape?.length ?? b.op(ops.Size, [b.op(ops.Shape, [x])]), sizes.length]);
    assertThat(b, ranked, message);
    if (numberIn(ranked.tensor) === 0) return edge;
    for (const [axis, size] of sizes.entries())
      if (size >= 0) assertThat(b, b.op(ops.Equal, [sizeOf(b, x, axis), size]), message);
    return edge;
  },
};
