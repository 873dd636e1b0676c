import { ARITHMETIC } from './arithmetic.ts';
import { ATTENTION } from './attention.ts';
import { COMPLEX } from './complex.ts';
import { CONTAINERS } from './containers.ts';
import { CREATION } from './creation.ts';
import { FUNCTIONS } from './functions.ts';
import { IMAGES } from './images.ts';
import { INDEXING } from './indexing.ts';
import { LINEAR_SYSTEMS } from './linear-systems.ts';
import { NORMALIZATIONS } from './normalizations.ts';
import { POOLS } from './pools.ts';
import { PREPACKED } from './prepacked.ts';
import { PRODUCTS } from './products.ts';
import { QUERIES } from './queries.ts';
import { RECURRENT } from './recurrent.ts';
import { REDUCTIONS } from './reductions.ts';
import type { Row } from './row.ts';
import { SHAPES } from './shapes.ts';
import { SPECTRA } from './spectra.ts';
import { VIEWS } from './views.ts';

/** Of the rows with one name, the first that fits the arguments is taken. So the last two tables, which take most, stay last. */
export const ROWS: readonly Row[] = [
  ARITHMETIC,
  FUNCTIONS,
  VIEWS,
  SHAPES,
  CREATION,
  REDUCTIONS,
  INDEXING,
  PRODUCTS,
  LINEAR_SYSTEMS,
  NORMALIZATIONS,
  POOLS,
  IMAGES,
  RECURRENT,
  ATTENTION,
  SPECTRA,
  PREPACKED,
  QUERIES,
  COMPLEX,
  CONTAINERS,
].flat();
