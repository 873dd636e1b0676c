import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import type { Converter } from '../call.ts';
import { CONVOLUTIONS } from './convolutions.ts';
import { DELAYS } from './delays.ts';
import { ELEMENTWISE } from './elementwise.ts';
import { IMAGES } from './images.ts';
import { PRODUCTS } from './products.ts';
import { REDUCTIONS } from './reductions.ts';
import { RNN_STACK } from './rnn-stack.ts';
import { SEQUENCES } from './sequences.ts';
import { SHAPES } from './shapes.ts';
import { STEPS } from './steps.ts';

const CONVERTERS: ReadonlyMap<string, Converter> = new Map(
  [CONVOLUTIONS, DELAYS, ELEMENTWISE, IMAGES, PRODUCTS, REDUCTIONS, RNN_STACK, SEQUENCES, SHAPES, STEPS].flatMap(
    Object.entries,
  ),
);

export const converterOf = (op: string): Converter =>
  CONVERTERS.get(op) ??
  fail('unsupported', `the operator ${op} is not supported`, {
    hint: `Cut the graph before it with ${option('outputs')}, or after it with ${option('inputs')}.`,
  });

export const operatorsRead = (): string[] => [...CONVERTERS.keys(), 'Block', 'Combine'];
