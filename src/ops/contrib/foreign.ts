import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import type { Type } from '../../ir/types.ts';

/**
 * An operator that we know nothing of. It cannot run, but the format that it came from can write it back from its
 * `spelling`. `results` holds the types that the source declares.
 */
export const Foreign = defineOp({
  name: 'Foreign',
  inputs: ['...operands:any?'],
  attrs: { label: attr.string(), spelling: attr.opaque(), results: attr.opaque() },
  impure: true,
  infer: (_, { results }) => results as readonly Type[],
});
