import { bytesPerElement, type DType } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { ALIGNMENT } from '../../runtime/header.ts';
import type { Memory } from '../memory/buffers.ts';
import type { Persistent } from '../memory/persistent.ts';
import { denseView, type View } from '../memory/view.ts';

export interface Threads {
  readonly count: Dim;
  /** Which of them is running. It is 0 outside a kernel that they share. */
  readonly index: Dim;
}

/** What a kernel's loops are written with. */
export interface KernelContext {
  readonly code: Code;
  readonly memory: Memory;
  readonly machine: Machine;
  readonly threads: Threads;
  /** Absent where the program keeps nothing from call to call. */
  readonly persistent?: Persistent;
  /** All the model's weights, as float32. */
  readonly weightBytes: number;
}

/** Row-major memory that each thread has to itself, in cache lines of its own. */
export function allocateScratch({ memory, threads }: KernelContext, dtype: DType, shape: Shape): View {
  const line = ALIGNMENT / bytesPerElement(dtype);
  const length = dim.mul(dim.ceilDiv(dim.product(shape), line), line);
  const buffer = memory.allocate(dtype, [threads.count, length]);
  return { ...denseView(buffer, shape), offset: dim.mul(threads.index, length) };
}
