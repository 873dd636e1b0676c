// Instructions by their names in the text format.
import { assert } from '../../base/errors.ts';
import { type Bytes, unsigned } from './encoding.ts';

/** Runs of consecutive opcodes: the prefix byte, the first code, the names' common start, and their ends. */
const RUNS: readonly (readonly [prefix: number | undefined, first: number, stem: string, names: string])[] = [
  [undefined, 0x00, '', 'unreachable nop block loop if else'],
  [undefined, 0x0b, '', 'end br br_if br_table return call'],
  [undefined, 0x1a, '', 'drop select'],
  [undefined, 0x20, 'local.', 'get set tee'],
  [undefined, 0x23, 'global.', 'get set'],
  [undefined, 0x28, '', 'i32.load i64.load f32.load f64.load i32.load8_s i32.load8_u i32.load16_s i32.load16_u'],
  [undefined, 0x36, '', 'i32.store i64.store f32.store f64.store i32.store8 i32.store16'],
  [undefined, 0x3f, '', 'memory.size memory.grow i32.const i64.const f32.const f64.const'],
  [undefined, 0x45, 'i32.', 'eqz eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u'],
  [undefined, 0x50, 'i64.', 'eqz eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u'],
  [undefined, 0x5b, 'f32.', 'eq ne lt gt le ge'],
  [undefined, 0x61, 'f64.', 'eq ne lt gt le ge'],
  [undefined, 0x6a, 'i32.', 'add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u'],
  [undefined, 0x7c, 'i64.', 'add sub mul div_s div_u rem_s rem_u and or xor shl shr_s shr_u'],
  [undefined, 0x8b, 'f32.', 'abs neg ceil floor trunc nearest sqrt add sub mul div min max'],
  [undefined, 0x99, 'f64.', 'abs neg ceil floor trunc nearest sqrt add sub mul div min max'],
  [undefined, 0xa7, 'i32.', 'wrap_i64'],
  [undefined, 0xac, 'i64.', 'extend_i32_s extend_i32_u'],
  [undefined, 0xb2, 'f32.', 'convert_i32_s convert_i32_u convert_i64_s convert_i64_u demote_f64'],
  [undefined, 0xb7, 'f64.', 'convert_i32_s convert_i32_u convert_i64_s convert_i64_u promote_f32'],
  [undefined, 0xbc, '', 'i32.reinterpret_f32 i64.reinterpret_f64 f32.reinterpret_i32 f64.reinterpret_i64'],
  [undefined, 0xc0, 'i32.', 'extend8_s extend16_s'],
  [0xfc, 0, 'i32.', 'trunc_sat_f32_s trunc_sat_f32_u trunc_sat_f64_s trunc_sat_f64_u'],
  [0xfc, 4, 'i64.', 'trunc_sat_f32_s trunc_sat_f32_u trunc_sat_f64_s trunc_sat_f64_u'],
  [0xfc, 10, 'memory.', 'copy fill'],
  [0xfd, 0x00, 'v128.', 'load load8x8_s load8x8_u load16x4_s load16x4_u'],
  [0xfd, 0x0d, 'i8x16.', 'shuffle swizzle'],
  [0xfd, 0x09, 'v128.', 'load32_splat load64_splat store const'],
  [0xfd, 0x11, '', 'i32x4.splat i64x2.splat f32x4.splat'],
  [0xfd, 0x1b, 'i32x4.', 'extract_lane replace_lane'],
  [0xfd, 0x1f, 'f32x4.', 'extract_lane replace_lane'],
  [0xfd, 0x37, 'i32x4.', 'eq ne lt_s lt_u gt_s gt_u le_s'],
  [0xfd, 0x41, 'f32x4.', 'eq ne lt gt le'],
  [0xfd, 0x4d, 'v128.', 'not and andnot or xor bitselect'],
  [0xfd, 0x5a, 'v128.', 'store32_lane store64_lane load32_zero'],
  [0xfd, 0x67, 'f32x4.', 'ceil floor trunc nearest'],
  [0xfd, 0x87, 'i16x8.', 'extend_low_i8x16_s'],
  [0xfd, 0x8b, 'i16x8.', 'shl shr_s shr_u'],
  [0xfd, 0xa0, 'i32x4.', 'abs neg'],
  [0xfd, 0xa7, 'i32x4.', 'extend_low_i16x8_s'],
  [0xfd, 0xab, 'i32x4.', 'shl shr_s shr_u add'],
  [0xfd, 0xb1, 'i32x4.', 'sub'],
  [0xfd, 0xb5, 'i32x4.', 'mul min_s min_u max_s max_u dot_i16x8_s'],
  [0xfd, 0xcd, 'i64x2.', 'shr_u add'],
  [0xfd, 0xdc, 'i64x2.', 'extmul_low_i32x4_s extmul_high_i32x4_s'],
  [0xfd, 0xe0, 'f32x4.', 'abs neg'],
  [0xfd, 0xe3, 'f32x4.', 'sqrt add sub mul div min max pmin pmax'],
  [0xfd, 0xf8, '', 'i32x4.trunc_sat_f32x4_s i32x4.trunc_sat_f32x4_u f32x4.convert_i32x4_s'],
  [0xfd, 0x100, 'i8x16.', 'relaxed_swizzle'],
  [0xfd, 0x105, 'f32x4.', 'relaxed_madd'],
  [0xfd, 0x113, 'i32x4.', 'relaxed_dot_i8x16_i7x16_add_s'],
  [0xfe, 0x00, 'memory.atomic.', 'notify wait32'],
  [0xfe, 0x10, 'i32.atomic.', 'load'],
  [0xfe, 0x17, 'i32.atomic.', 'store'],
  [0xfe, 0x25, 'i32.atomic.rmw.', 'sub'],
  [0xfe, 0x48, 'i32.atomic.rmw.', 'cmpxchg'],
];

const OPCODES = new Map<string, Bytes>(
  RUNS.flatMap(([prefix, first, stem, names]) =>
    names
      .split(' ')
      .map((name, i) => [stem + name, prefix === undefined ? [first + i] : [prefix, ...unsigned(first + i)]] as const),
  ),
);

export const hasOpcode = (name: string): boolean => OPCODES.has(name);

export function opcode(name: string): Bytes {
  const bytes = OPCODES.get(name);
  assert(bytes, `WebAssembly has no instruction ${name}`);
  return bytes;
}
