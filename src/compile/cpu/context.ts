import type { Dim } from '../../dim/index.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import type { Memory } from '../memory/buffers.ts';

/** What a kernel's loops are written with. */
export interface KernelContext {
  readonly code: Code;
  readonly memory: Memory;
  readonly machine: Machine;
  /** Which part of a kernel is running, where threads share it. */
  readonly part: Dim;
}
