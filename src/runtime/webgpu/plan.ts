// A program for WebGPU, as plain JSON: its shaders, and the steps by which the host launches them.
import type { Primitive } from '../../loop-ir/expr.ts';

export interface Shader {
  /** In WGSL. Its first binding is its arguments, and its last the status, if it traps. */
  readonly code: string;
  /** For each binding between those, 1 where it is written. */
  readonly writes: readonly number[];
  readonly traps: boolean;
  readonly argBytes: number;
}

/** A number, or the register that holds one. */
export type Operand = number | readonly [register: number];

/** A type is the name of the class that holds its elements. A message is its number, counted from 1. */
export type Step =
  | readonly ['copy', to: number, from: Operand]
  /** For a literal that JSON cannot hold. */
  | readonly ['parse', to: number, type: string, text: string]
  | readonly ['apply', to: number, op: Primitive, type: string, operandType: string, operands: readonly Operand[]]
  | readonly ['get', to: number, cell: number]
  | readonly ['put', cell: number, from: Operand]
  /** Waits for the device, unless the host knows the element. */
  | readonly ['read', to: number, type: string, isWeights: number, address: Operand, offset: Operand]
  | readonly ['require', condition: Operand, message: number]
  | readonly ['if', condition: Operand, then: Steps, otherwise: Steps]
  | readonly ['repeat', counter: number, count: Operand, body: Steps]
  /** It goes on until an `unless` among its steps ends it. */
  | readonly ['loop', body: Steps]
  | readonly ['unless', condition: Operand]
  /** Adds a region to the arena, which ends at this address. */
  | readonly ['extend', end: Operand]
  /** A binding has the addresses of its regions, or `~i` for a chunk of the weights. */
  | readonly [
      'dispatch',
      shader: number,
      groups: Operand,
      bindings: readonly (readonly Operand[])[],
      args: readonly Operand[],
    ];

export type Steps = readonly Step[];

export interface Plan {
  readonly shaders: readonly Shader[];
  /** Where each chunk of the weights starts, and then where the last ends. */
  readonly chunks: readonly number[];
  /** The header stays on the host. The arena's first region starts at its end. */
  readonly headerBytes: number;
  readonly prepare: Steps;
  readonly run: Steps;
}
