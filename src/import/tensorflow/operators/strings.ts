import { isInteger } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import * as ops from '../../../ops/index.ts';
import { reshape } from '../../kit/indices.ts';
import type { Converter, Converters } from '../converter.ts';

const changeCase =
  (action: 'LOWER' | 'UPPER'): Converter =>
  ({ b, inputs: [x], attrs }) => {
    const locale = attrs.choice('encoding', { '': 'C', 'utf-8': 'C.UTF-8' }, '');
    const changed = b.op(ops.StringNormalizer, [reshape(b, x, [-1])], { case_change_action: action, locale });
    return reshape(b, changed, b.op(ops.Shape, [x]));
  };

export const STRINGS: Converters = {
  StringLower: changeCase('LOWER'),
  StringUpper: changeCase('UPPER'),
  StringJoin({ b, inputs, attrs }) {
    const separator = attrs.string('separator', '');
    return inputs.reduce((joined, next) =>
      b.op(ops.StringConcat, [separator ? b.op(ops.StringConcat, [joined, separator]) : joined, next]),
    );
  },
  StringToNumber: ({ b, inputs: [x], attrs }) => ops.castTo(b, x, attrs.dtype('out_type', 'float32')),
  AsString({ b, inputs: [x], attrs }) {
    const plain = { precision: -1, scientific: false, shortest: false, width: -1, fill: '' };
    for (const [name, unless] of Object.entries(plain)) attrs.apply({ [name]: { refuse: true, unless } });
    // ONNX does not say how a float is spelled.
    if (!isInteger(x.dtype) && x.dtype !== 'string') fail('unsupported', `AsString of ${x.dtype} is not supported`);
    return ops.castTo(b, x, 'string');
  },
};
