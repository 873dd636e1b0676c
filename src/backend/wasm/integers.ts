// What vectors of int32 need of narrower and of wider integers.
import { range } from '../../base/arrays.ts';
import { bytesPerElement, DTYPES, type DType } from '../../base/dtype.ts';
import type { Assembler } from './assembler.ts';
import { type Bytes, raw } from './encoding.ts';

/** In a swizzle, this picks 0. */
const NO_BYTE = 0x80;

/** Rearranges the vector on the stack, given the byte that goes to each place. */
type Swizzle = (picks: Bytes) => void;

/** Four narrow integers, from the address on the stack. */
export function loadWidening(asm: Assembler, swizzle: Swizzle, dtype: DType, offset: number): void {
  const { kind, bits } = DTYPES[dtype];
  if (bits === 16) {
    asm.emit(`v128.load16x4_${kind === 'int' ? 's' : 'u'}`, 0, offset);
    return;
  }
  asm.emit('v128.load32_zero', 0, offset);
  if (kind === 'int') {
    asm.emit('i16x8.extend_low_i8x16_s');
    asm.emit('i32x4.extend_low_i16x8_s');
  } else swizzle(range(16).map((byte) => (byte % 4 === 0 ? byte / 4 : NO_BYTE)));
}

/** The low bits of each lane. An address and a vector are on the stack. */
export function storeNarrowing(asm: Assembler, swizzle: Swizzle, dtype: DType, offset: number): void {
  const size = bytesPerElement(dtype);
  swizzle(range(16).map((byte) => 4 * (Math.floor(byte / size) % 4) + (byte % size)));
  asm.emit(`v128.store${32 * size}_lane`, 0, offset, 0);
}

/** `writeOperands` is called twice. */
export function writeMulHigh(asm: Assembler, writeOperands: () => void): void {
  for (const half of ['low', 'high']) {
    writeOperands();
    asm.emit(`i64x2.extmul_${half}_i32x4_s`);
    asm.emit('v128.const', raw(BigInt64Array.of(2n ** 30n, 2n ** 30n)));
    asm.emit('i64x2.add');
    asm.constant('i32', 31);
    asm.emit('i64x2.shr_u');
  }
  asm.emit(
    'i8x16.shuffle',
    range(16).map((byte) => 8 * (byte >> 2) + (byte % 4)),
  );
}
