import type { Value } from '../../../../ir/graph.ts';
import type { Call } from '../../call.ts';
import { ELEMENTWISE } from './elementwise.ts';
import { LAYERS } from './layers.ts';
import { RECURRENCES } from './recurrent.ts';

const KERNELS = new Map(Object.entries({ ...ELEMENTWISE, ...LAYERS, ...RECURRENCES }));

/** What the builtin of this name gives, where it has an integer kernel that rounds in a way of its own. */
export const integerResult = (name: string, call: Call): Value | undefined => KERNELS.get(name)?.(call);
