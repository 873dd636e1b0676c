import type { Dim } from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import { type Bindings, bind, dimsOf, substitute } from '../../loop-ir/transform.ts';
import { type Lanes, storeLanes } from '../../loop-ir/vectorize.ts';
import type { Epilogue } from '../fuse/kernel.ts';

/** Finishes and stores the result at `point`, or one for each lane. `total` is what the kernel folded there. */
export function emitEpilogue(code: Code, epilogue: Epilogue, point: Bindings, total?: Expr, lanes?: Lanes): void {
  const value = substitute(epilogue.value, point, (node) => (node === epilogue.accumulator ? total : undefined));
  const target = { ...epilogue.target, index: bind(epilogue.target.index, point) };
  if (lanes) storeLanes(code, target, value, lanes);
  else code.store(target, value);
}

export const indicesOf = ({ target, value }: Epilogue): Dim[] => [target.index, ...dimsOf(value)];
