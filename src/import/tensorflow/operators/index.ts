// The operators that only compute: no control flow, variables, lists or placeholders.
import type { Converter, Converters } from '../converter.ts';
import { ELEMENTWISE } from './elementwise.ts';
import { INDEXING } from './indexing.ts';
import { LAYERS } from './layers.ts';
import { REDUCTIONS } from './reductions.ts';
import { SHAPES } from './shapes.ts';
import { SLICES } from './slices.ts';

const TABLES: readonly Converters[] = [ELEMENTWISE, INDEXING, LAYERS, REDUCTIONS, SHAPES, SLICES];

export const OPERATORS: ReadonlyMap<string, Converter> = new Map(TABLES.flatMap((table) => Object.entries(table)));
