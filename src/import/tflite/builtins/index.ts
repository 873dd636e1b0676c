import { fail } from '../../../base/errors.ts';
import type { Builtin, Converters } from '../call.ts';
import type { Lookup } from '../program.ts';
import { CONTROL } from './control.ts';
import { CUSTOM, flex } from './custom.ts';
import { FORMULAS } from './formulas.ts';
import { LAYERS } from './layers.ts';
import { RECURRENCES } from './recurrent.ts';
import { RESCALING } from './rescaling.ts';
import { SUPPRESSION } from './suppression.ts';
import { COMPUTING, MOVING, ON_STORED } from './tensorflow.ts';

const rows = (form: Builtin['form'], converters: Converters): [string, Builtin][] =>
  Object.entries(converters).map(([name, convert]) => [name, { form, convert }]);

const BUILTINS: ReadonlyMap<string, Builtin> = new Map([
  ...rows('real', { ...COMPUTING, ...FORMULAS, ...LAYERS, ...RECURRENCES, ...RESCALING, ...SUPPRESSION }),
  ...rows('stored', { ...ON_STORED, ...CONTROL }),
  // Sparse constants are made dense as they are read.
  ...rows('moves', { ...MOVING, DENSIFY: (call) => call.input(0) }),
]);

const CUSTOM_OPERATORS: ReadonlyMap<string, Builtin> = new Map(rows('real', CUSTOM));

export const operatorsRead = (): string[] => [...BUILTINS.keys(), ...CUSTOM_OPERATORS.keys()];

export const lookUp: Lookup = (name, isCustom) => {
  const known = (isCustom ? CUSTOM_OPERATORS : BUILTINS).get(name);
  if (known) return known;
  const convert = isCustom && name.startsWith('Flex') && flex(name.slice('Flex'.length));
  if (convert) return { form: 'stored', convert };
  return fail('unsupported', `the ${isCustom ? 'custom ' : ''}operator ${name} is not supported`);
};
