import { isDefined } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Operator } from '../../../codec/tflite/schema.ts';
import { sameQuantization } from '../../../ops/quantized/index.ts';
import { buildCustom, registeredOperator } from '../../common/custom.ts';
import { Call, type Converter, type Converters } from '../call.ts';
import { quantizationOf } from '../quantization.ts';
import type { Form, Results, Scope } from '../scope.ts';
import { CONTROL } from './control.ts';
import { CUSTOM, flex, namedOptions } from './custom.ts';
import { FORMULAS } from './formulas.ts';
import { integerResult } from './integer/index.ts';
import { LAYERS } from './layers.ts';
import { MEDIAPIPE } from './mediapipe.ts';
import { RECURRENCES } from './recurrent.ts';
import { STABLEHLO } from './stablehlo.ts';
import { SUPPRESSION } from './suppression.ts';
import { COMPUTING, MOVING, ON_STORED } from './tensorflow.ts';

interface Builtin {
  /** An operator that only `moves` elements can work in either form. */
  readonly form: Form | 'moves';
  readonly convert: Converter;
}

const rows = (form: Builtin['form'], converters: Converters): [string, Builtin][] =>
  Object.entries(converters).map(([name, convert]) => [name, { form, convert }]);

const BUILTINS: ReadonlyMap<string, Builtin> = new Map([
  ...rows('real', { ...COMPUTING, ...FORMULAS, ...LAYERS, ...RECURRENCES, ...STABLEHLO, ...SUPPRESSION }),
  ...rows('stored', { ...ON_STORED, ...CONTROL }),
  // Sparse constants are made dense as they are read.
  ...rows('moves', { ...MOVING, DENSIFY: (call) => call.input(0) }),
]);

const CUSTOM_OPERATORS: ReadonlyMap<string, Builtin> = new Map(rows('real', { ...CUSTOM, ...MEDIAPIPE }));

export const operatorsRead = (): string[] => [...BUILTINS.keys(), ...CUSTOM_OPERATORS.keys()];

function lookUp(name: string, isCustom: boolean): Builtin {
  const known = (isCustom ? CUSTOM_OPERATORS : BUILTINS).get(name);
  if (known) return known;
  const convert = isCustom && name.startsWith('Flex') && flex(name.slice('Flex'.length));
  if (convert) return { form: 'stored', convert };
  return fail('unsupported', `the ${isCustom ? 'custom ' : ''}operator ${name} is not supported`);
}

/** The interpreter moves the stored integers, which moves the real numbers only where the scales agree. */
function keepsScale(scope: Scope, { inputs, outputs }: Operator): boolean {
  const quantizationAt = (index: number) => quantizationOf(scope.info(index));
  const given = inputs.filter((index) => index >= 0).map(quantizationAt);
  const [first, ...others] = given.filter(isDefined);
  const rest = [...others, ...outputs.map(quantizationAt)];
  return first !== undefined && rest.every((other) => other && sameQuantization(first, other));
}

export function convert(scope: Scope, operator: Operator): Results {
  const { name, isCustom } = scope.program.file.kindOf(operator);
  const custom = registeredOperator(scope.program.session.options, name);
  if (custom) {
    const call = new Call(scope, operator, 'real');
    const inputs = operator.inputs.map((_, position) => call.optional(position));
    const attributes = () =>
      isCustom ? namedOptions(call) : fail('unsupported', "a builtin's options are not given as attributes");
    return { edges: buildCustom(custom, scope.b, inputs, attributes), form: 'real', isInRange: false };
  }
  const builtin = lookUp(name, isCustom);
  // The first release's streams saved the real numbers that a window reads, and not the integers.
  const isReal = scope.isDequantized || scope.program.session.options.legacyState;
  const stored = isCustom || isReal ? undefined : integerResult(name, new Call(scope, operator, 'stored'));
  if (stored) return { edges: [stored], form: 'stored', isInRange: true };
  const moves = builtin.form === 'moves';
  const form = moves ? (scope.isDequantized && keepsScale(scope, operator) ? 'real' : 'stored') : builtin.form;
  return { edges: [builtin.convert(new Call(scope, operator, form))].flat(), form, isInRange: moves };
}
