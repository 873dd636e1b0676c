import type { DType } from '../base/dtype.ts';
import { Tensor } from '../base/tensor.ts';
import * as dim from '../dim/index.ts';
import { attr } from '../ir/attrs.ts';
import type { Builder } from '../ir/builder.ts';
import type { Value } from '../ir/graph.ts';
import { defineOp } from '../ir/op.ts';
import { tensorType } from '../ir/types.ts';

export function castTensor(x: Tensor, to: DType): Tensor {
  return x.dtype === to ? x : Tensor.of(to, x.dims, x.values());
}

export const Cast = defineOp({
  name: 'Cast',
  inputs: ['x'],
  attrs: { to: attr.dtype() },
  elementwise: true,
  infer: ([x], { to }) => tensorType(to, x.shape),
  contents: ([x], { to }) =>
    to !== 'bool'
      ? x.contents
      : x.contents?.map((entry) => {
          const zero = entry === undefined ? undefined : dim.equal(entry, 0);
          return zero === undefined ? undefined : Number(!zero);
        }),
  evaluate: ([x], { to }) => castTensor(x, to),
});

/** Adds a Cast only where the type differs. */
export const castTo = (b: Builder, x: Value, to: DType): Value =>
  x.dtype === to ? b.local(x) : b.op(Cast, [x], { to });
