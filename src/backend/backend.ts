import { DTYPES } from '../base/dtype.ts';
import type { Accepts } from '../compile/legalize/legality.ts';
import { WideningConv, WideningMatMul } from '../compile/legalize/operators.ts';
import type { Program } from '../compile/program.ts';
import type { Model } from '../ir/model.ts';
import type { AnyOp } from '../ir/op.ts';
import type { Machine } from '../loop-ir/machine.ts';
import { isHalf } from '../loop-ir/math/half.ts';
import { BitCast, Cast } from '../ops/index.ts';
import type { ModuleFiles } from './module/script.ts';

/** A target, with its options chosen. It is all that the pipeline knows of one. */
export interface Backend<Build> {
  readonly machine: Machine;
  readonly accepts: Accepts;
  /** Whether an instance's memory holds the state of its streams. In C, the caller's struct does. */
  readonly hasStateSegment: boolean;
  /** Whether its programs profile themselves, for which it must give them a clock. */
  readonly profiles?: boolean;
  /** For a target that needs more of a model to be fixed than the others do. It comes before lowering. */
  specialize?(model: Model): Model;
  /** `model` is the legalised one that the program was scheduled from. */
  emit(program: Program, model: Model): Build;
  /** What a user ships. */
  files(build: Build): ModuleFiles | Promise<ModuleFiles>;
}

/** What running a model needs of a back end. */
export type Emitter<Build> = Omit<Backend<Build>, 'files'>;

const READERS_OF_HALVES: readonly AnyOp[] = [Cast, BitCast, WideningMatMul, WideningConv];

/** A processor holds whole bytes. Of the floats under 32 bits it holds the two of sixteen, and only converts or multiplies those. */
export const processorAccepts: Accepts = (dtype, op) => {
  if (isHalf(dtype)) return !op?.lower || READERS_OF_HALVES.includes(op);
  return DTYPES[dtype].bits >= 8 && !DTYPES[dtype].format;
};
