// The memory of a compiled model, and the header of int32 cells through which the runtime and the program talk.
//
//   | weights | header | state segment | arena →
//             ^ every address but those of weights counts from here
//
// The state segment holds what streams carry from step to step, and is empty in any other model. The arena holds the
// values of one call. It comes last, so that it can grow, and it moves up when the state segment does.

/** Every tensor starts at a multiple of this many bytes. */
export const ALIGNMENT = 64;

export const aligned = (bytes: number): number => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;

/** The cells that every header starts with. The manifest tells the others. */
export const CELLS = {
  /** The number of the message that tells why the program trapped, counted from 1. */
  trap: 0,
  /** What the caller leaves here seeds the random operators that have no seed of their own. */
  entropy: 1,
  /** How many times a random operator has run. */
  draws: 2,
  /** The index that made the program trap, if one did. Its top bit is flipped, so that 0 stands for none. */
  badIndex: 3,
  /** The inputs' sizes follow. */
  firstSize: 4,
};

export const TOP_BIT = -(2 ** 31);

/** A block holds all the tensors of a state. */
export interface BlockCells {
  /** Where it lies in the state segment. The caller writes this before each `run`. */
  readonly base: number;
  /** How long it is for the present shapes. `prepare` writes this. */
  readonly bytes: number;
}

/** A call reads one block and writes another, so one that fails leaves its state as it was. */
export interface StateCells {
  /** How long the state segment is. The caller writes this before `prepare`. */
  readonly segmentBytes: number;
  readonly current: BlockCells;
  readonly next: BlockCells;
}

/** In place of the index of a call on strings, this asks for the high word of the last result. */
export const HIGH_WORD = -1;
/** In place of the index of a string's part, this asks how many there are. */
export const PART_COUNT = -1;
