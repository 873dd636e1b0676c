// The operators that the graph's own structure needs.
import { fail } from '../base/errors.ts';
import { attr } from './attrs.ts';
import { defineSchema } from './schema.ts';
import { constantType } from './types.ts';

export const Constant = defineSchema({
  name: 'Constant',
  inputs: [],
  attrs: { value: attr.tensor() },
  infer: (_, { value }) => constantType(value),
  evaluate: (_, { value }) => value,
});

/** Ends every region, so that a region's results are uses like any other. */
export const Return = defineSchema({ name: 'Return', inputs: ['...results:any'], effectful: true, infer: () => [] });

/** The whole of a branch that cannot run at the shapes given. */
export const Trap = defineSchema({
  name: 'Trap',
  inputs: [],
  attrs: { message: attr.string() },
  effectful: true,
  infer: () => [],
  evaluate: (_, { message }) => fail('runtime', message),
});
