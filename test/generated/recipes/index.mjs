import { HAND_WRITTEN } from './cells.mjs';
import { ELEMENTWISE } from './elementwise.mjs';
import { FORMULAS } from './formulas.mjs';
import { INDEXING } from './indexing.mjs';
import { LAYERS } from './layers.mjs';
import { MOVES } from './moves.mjs';
import { DRAWS, RETIRED, SIGNALS, TEXT } from './others.mjs';
import { QUANTIZED } from './quantized.mjs';
import { REDUCTIONS } from './reductions.mjs';
import { REGIONS } from './regions.mjs';
import { SEQUENCES } from './sequences.mjs';
import { STRUCTURE } from './structure.mjs';
import { WINDOWS } from './windows.mjs';

/** Each family, with its share of the steps that are tried. */
const FAMILIES = [
  [ELEMENTWISE, 18],
  [MOVES, 14],
  [INDEXING, 7],
  [REDUCTIONS, 10],
  [WINDOWS, 9],
  [QUANTIZED, 3],
  [LAYERS, 3],
  [SIGNALS, 1.5],
  [TEXT, 3],
  [DRAWS, 0.5],
  [RETIRED, 1.5],
  [FORMULAS, 11],
  [STRUCTURE, 14],
  [REGIONS, 7],
  [HAND_WRITTEN, 1.5],
  [SEQUENCES, 4],
];

/** Pairs of a recipe and a weight. */
export const RECIPES = FAMILIES.flatMap(([family, share]) =>
  Object.values(family).map((recipe, _, all) => [recipe, share / all.length]),
);
