// The operators that only compute: no control flow, variables, lists or placeholders.
import type { Converter, Converters } from '../converter.ts';
import { ASSERTIONS } from './assertions.ts';
import { COMPLEX, withComplex } from './complex.ts';
import { DETECTION } from './detection.ts';
import { ELEMENTWISE } from './elementwise.ts';
import { IMAGES } from './images.ts';
import { INDEXING } from './indexing.ts';
import { LAYERS } from './layers.ts';
import { MATRICES } from './matrices.ts';
import { QUANTIZATION } from './quantization.ts';
import { RANDOM } from './random.ts';
import { RANDOM_CROP } from './random-crop.ts';
import { RECURRENT } from './recurrent.ts';
import { REDUCTIONS } from './reductions.ts';
import { SEGMENTS } from './segments.ts';
import { SHAPES } from './shapes.ts';
import { SLICES } from './slices.ts';
import { SPARSE } from './sparse.ts';
import { SPECTRA } from './spectra.ts';
import { STATELESS_RANDOM } from './stateless-random.ts';
import { HASHES } from './text/hashes.ts';
import { SPLITS } from './text/splits.ts';
import { STRINGS } from './text/strings.ts';
import { TABLES } from './text/tables.ts';
import { WARPS } from './warps.ts';

const FAMILIES: readonly Converters[] = [
  ASSERTIONS,
  COMPLEX,
  DETECTION,
  ELEMENTWISE,
  IMAGES,
  INDEXING,
  LAYERS,
  MATRICES,
  QUANTIZATION,
  RANDOM,
  RANDOM_CROP,
  RECURRENT,
  REDUCTIONS,
  SEGMENTS,
  SHAPES,
  SLICES,
  SPARSE,
  SPECTRA,
  STATELESS_RANDOM,
  STRINGS,
  SPLITS,
  HASHES,
  TABLES,
  WARPS,
];

export const OPERATORS: ReadonlyMap<string, Converter> = new Map(
  FAMILIES.flatMap((family) => Object.entries(family)).map(([name, real]) => [name, withComplex(name, real)]),
);
