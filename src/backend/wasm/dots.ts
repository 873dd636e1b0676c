// The dot products of bytes. Plain SIMD has one only for halves, so there the even and the odd bytes are widened apart.
//
// Relaxed SIMD has one for bytes, but defines it only where one side is below 128. Above that, an x86 with VNNI takes
// the byte as unsigned, an Arm takes it as signed, and older processors saturate. So a kernel with unsigned bytes is
// written in three ways, and each asks the engine whether it is right.
import { repeat } from '../../base/arrays.ts';
import { type Block, everyStatement } from '../../loop-ir/code.ts';
import { type Apply, type Dot, isByteTimes } from '../../loop-ir/expr.ts';
import { Assembler } from './assembler.ts';
import { raw, type WasmFunction } from './encoding.ts';

/** What the relaxed dot product is known to do with a byte of 128 or more. */
export type HighBytes = 'unsigned' | 'signed' | 'unknown';

/** Each writes one operand, and may be called twice. */
type Operands = readonly [left: () => void, right: () => void, total: () => void];

const RELAXED_DOT = 'i32x4.relaxed_dot_i8x16_i7x16_add_s';

const words = (asm: Assembler, ...lanes: number[]): void => asm.emit('v128.const', raw(Int32Array.from(lanes)));
const bytes = (asm: Assembler, byte: number): void => asm.emit('v128.const', raw(new Uint8Array(16).fill(byte)));

/** The even or the odd bytes of the vector on the stack, as halves. The engine shares these among the sums of a tile. */
function widen(asm: Assembler, odd: boolean, isSigned: boolean): void {
  const shift = (name: string) => {
    asm.constant('i32', 8);
    asm.emit(`i16x8.${name}`);
  };
  if (odd || isSigned) {
    if (!odd) shift('shl');
    shift(isSigned ? 'shr_s' : 'shr_u');
    return;
  }
  words(asm, ...repeat(0x00ff00ff, 4));
  asm.emit('v128.and');
}

/** The total is added last. It may have been spilled, and each step of a tile then waits for it. */
function writeWidened(asm: Assembler, isSigned: boolean, [left, right, total]: Operands): void {
  total();
  for (const odd of [false, true]) {
    left();
    widen(asm, odd, isSigned);
    right();
    widen(asm, odd, true);
    asm.emit('i32x4.dot_i16x8_s');
  }
  asm.emit('i32x4.add');
  asm.emit('i32x4.add');
}

/** An unsigned byte is a signed one with its top bit flipped, less -128. */
function writeAsSigned(asm: Assembler, [left, right, total]: Operands): void {
  right();
  left();
  bytes(asm, 0x80);
  asm.emit('v128.xor');
  total();
  asm.emit(RELAXED_DOT);
  right();
  bytes(asm, 0x80);
  bytes(asm, 0);
  asm.emit(RELAXED_DOT);
  asm.emit('i32x4.sub');
}

/** `highBytes` is absent in plain SIMD. */
export function writeDot(asm: Assembler, op: Dot, operands: Operands, highBytes: HighBytes | undefined): void {
  const [left, right, total] = operands;
  if (highBytes && (op === 'dotUint7' || (op === 'dotUint8' && highBytes === 'unsigned'))) {
    for (const write of [right, left, total]) write();
    asm.emit(RELAXED_DOT);
  } else if (op === 'dotUint8' && highBytes === 'signed') writeAsSigned(asm, operands);
  else writeWidened(asm, op === 'dotInt8', operands);
}

/** Whether a node adds to a vector the products of one pair of bytes in each lane. */
export const addsBytes = ({ op, lanes, args }: Apply): boolean =>
  op === 'add' && lanes > 1 && isByteTimes(args[1], 'int8');

export const hasHighBytes = (body: Block): boolean =>
  everyStatement(body).some(
    (line) =>
      line.kind === 'assign' && line.value.kind === 'apply' && (line.value.op === 'dotUint8' || addsBytes(line.value)),
  );

/** The sum of 4 × (127 × 0xff) and 4 × (-128 × 0x80), which pairs that saturate or wrap at 16 bits both get wrong. */
const ANSWERS = { unsigned: 4 * (127 * 255 - 128 * 128), signed: 4 * (-127 + 128 * 128) };

type Written = Omit<WasmFunction, 'name'>;

/**
 * The kernel, which first asks whether the engine does what it was written for, and otherwise leaves the work to the
 * function `other`. No other function can ask for it: on Arm, V8's two compilers answer differently, and it moves each
 * function from one to the other when it likes.
 */
export function guarded(kernel: Written, highBytes: keyof typeof ANSWERS, other: number): Written {
  const asm = new Assembler();
  for (const lane of [0, 1]) {
    words(asm, 0x7f7f7f7f, 0x80808080, 0, 0);
    words(asm, 0xffffffff, 0x80808080, 0, 0);
    bytes(asm, 0);
    asm.emit(RELAXED_DOT);
    asm.emit('i32x4.extract_lane', lane);
  }
  asm.emit('i32.add');
  asm.constant('i32', ANSWERS[highBytes]);
  asm.emit('i32.ne');
  asm.structure('if', () => {
    for (let i = 0; i < kernel.params; i++) asm.emit('local.get', i);
    asm.emit('call', other);
    asm.emit('return');
  });
  return { ...kernel, code: [...asm.code, ...kernel.code] };
}
