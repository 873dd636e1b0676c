import { fail } from '../../base/errors.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import type { Type } from '../../ir/types.ts';

const ATTRS = {
  label: attr.string(),
  /** Why the node is beyond us, where its operator is not. */
  reason: attr.optional(attr.string()),
  spelling: attr.opaque(),
  results: attr.opaque(),
};

export const whyForeign = ({ label, reason }: AttrsOf<typeof ATTRS>): string =>
  reason ? `${label}: ${reason}` : `the operator ${label} is not supported`;

/**
 * An operator that we know nothing of. It cannot run, but the format that it came from can write it back from its
 * `spelling`. `results` holds the types that the source declares.
 */
export const Foreign = defineOp({
  name: 'Foreign',
  inputs: ['...operands:any?'],
  attrs: ATTRS,
  impure: true,
  infer: (_, { results }) => results as readonly Type[],
  evaluate: (_, attrs) => fail('unsupported', whyForeign(attrs)),
});
