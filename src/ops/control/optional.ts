// Values that may be absent. A tensor or a list may stand wherever an optional is read.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { erased, listType, optionalType, tensorType } from '../../ir/types.ts';

/** The attributes give the type of what an empty one lacks. In `dims`, -1 is a size that is unknown. */
export const Optional = defineOp({
  name: 'Optional',
  inputs: ['content:any?'],
  attrs: { dtype: attr.optional(attr.dtype()), dims: attr.optional(attr.ints()), list: attr.bool(false) },
  infer([content], { dtype, dims, list }, context) {
    if (content?.kind === 'optional') fail('ill-typed', 'an optional cannot hold another');
    if (content) return optionalType(erased(content));
    if (!dtype) fail('ill-typed', 'an empty Optional needs a type');
    const known = dims?.map((extent) => (extent < 0 ? undefined : extent));
    if (list) return optionalType(listType(dtype, context.fresh(), known));
    return optionalType(
      tensorType(
        dtype,
        known?.map((extent) => extent ?? context.fresh()),
      ),
    );
  },
  evaluate: ([content]) => (content?.kind === 'optional' ? content : { kind: 'optional' as const, content }),
});

export const OptionalHasElement = defineOp({
  name: 'OptionalHasElement',
  inputs: ['x:any?'],
  infer: () => tensorType('bool', []),
  // A tensor's type here may yet widen to an optional's, in which case this is inferred again.
  contents: ([x]) => (x?.kind === 'optional' ? undefined : [Number(x !== undefined)]),
  evaluate: ([x]) => Tensor.scalar('bool', (x?.kind === 'optional' ? x.content : x) !== undefined),
});

export const OptionalGetElement = defineOp({
  name: 'OptionalGetElement',
  inputs: ['x:any'],
  infer: ([x]) => (x.kind === 'optional' ? x.content : x),
  evaluate: ([x]) => (x.kind === 'optional' ? (x.content ?? fail('runtime', 'an empty optional is read')) : x),
  decompose: (_, [x]) => (x.type.kind === 'optional' ? refuse('its operand may be empty') : x),
});
