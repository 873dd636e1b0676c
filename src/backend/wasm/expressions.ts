import { range, repeat } from '../../base/arrays.ts';
import { bytesPerElement, DTYPES, type DType, isFloat } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Access, Apply, Buffer, Dot, Expr, Primitive } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { reportIn } from '../../loop-ir/expr.ts';
import { isUnderLane } from '../../loop-ir/math/half.ts';
import { sharedNodes } from '../../loop-ir/transform.ts';
import type { Assembler } from './assembler.ts';
import { addsBytes, type HighBytes, writeDot } from './dots.ts';
import { type Bytes, raw, type ValueType } from './encoding.ts';
import { loadWidening, storeNarrowing, writeMulHigh } from './integers.ts';
import { hasOpcode } from './opcodes.ts';
import type { SizeWriter } from './sizes.ts';

type ScalarType = Exclude<ValueType, 'v128'>;

/** Integers of fewer bits are held in an i32, and wrapped after each operation that may leave their range. */
const scalarType = (dtype: DType): ScalarType =>
  `${isFloat(dtype) && DTYPES[dtype].bits >= 32 ? 'f' : 'i'}${DTYPES[dtype].bits === 64 ? 64 : 32}`;
export const valueType = ({ dtype, lanes }: Expr): ValueType => (lanes > 1 ? 'v128' : scalarType(dtype));
const stemOf = ({ dtype, lanes }: Expr): string => (lanes > 1 ? `${scalarType(dtype)}x4` : scalarType(dtype));
const signOf = (dtype: DType): string => (DTYPES[dtype].kind === 'int' ? '_s' : '_u');

const RENAMED: Partial<Record<Primitive, string>> = {
  round: 'nearest',
  atMost: 'pmin',
  atLeast: 'pmax',
};
const MAY_OVERFLOW: readonly Primitive[] = ['add', 'sub', 'mul', 'div', 'shl'];

/** For the operations that have an instruction for some types only. */
const SPELLED_OUT: Partial<Record<Primitive, (a: Expr, b: Expr) => Expr>> = {
  mulHigh: (a, b) => e.cast(e.shr(e.add(e.mul(e.cast(a, 'int64'), e.cast(b, 'int64')), 2 ** 30), 31), 'int32'),
  neg: (x) => e.sub(0, x),
  abs: (x) => e.select(e.lt(x, 0), e.neg(x), x),
  min: (a, b) => e.select(e.lt(b, a), b, a),
  max: (a, b) => e.select(e.lt(a, b), b, a),
  atMost: (a, b) => e.apply('min', [a, b], a.dtype),
  atLeast: (a, b) => e.apply('max', [a, b], a.dtype),
};

function instructionFor(node: Apply): string | undefined {
  const {
    op,
    args: [x],
  } = node;
  // The high halves of the first operand are 0.
  if (x.lanes > 1 && e.isByteTimes(node, 'int8', 'int16')) return 'i32x4.dot_i16x8_s';
  const name = RENAMED[op] ?? op;
  const candidates = [
    `${stemOf(x)}.${name}`,
    `${stemOf(x)}.${name}${signOf(x.dtype)}`,
    ...(x.lanes > 1 ? [`v128.${name}`] : []),
  ];
  return candidates.find(hasOpcode);
}

export interface Surroundings {
  readonly relaxed: boolean;
  /** Absent in plain SIMD. */
  readonly highBytes?: HighBytes;
  pointer(buffer: Buffer): Dim;
  trap(message: string): void;
  /** The index of the function that the module imports under this name. */
  imported(name: string): number;
  /** A global for a constant vector. The V8 that has relaxed SIMD builds a `v128.const` anew, in four instructions, for each use. */
  globalFor(vector: Bytes): number;
}

/** In bytes, without the offset that depends on data. */
export const addressOf = ({ buffer, index }: Access, around: Surroundings): Dim =>
  dim.dot([around.pointer(buffer), index], [1, bytesPerElement(buffer.dtype)]);

/** Writes the expressions of one statement. What they share is computed once. */
export class ExpressionWriter {
  readonly #asm: Assembler;
  readonly #sizes: SizeWriter;
  readonly #around: Surroundings;
  readonly #shared: Set<Expr>;
  readonly #held = new Map<Expr, number>();

  constructor(asm: Assembler, sizes: SizeWriter, around: Surroundings, roots: readonly Expr[]) {
    this.#asm = asm;
    this.#sizes = sizes;
    this.#around = around;
    this.#shared = sharedNodes(roots);
  }

  write(node: Expr): void {
    const asm = this.#asm;
    if (node.kind === 'variable') {
      asm.access('get', node, valueType(node));
      return;
    }
    const held = this.#held.get(node);
    if (held !== undefined) {
      asm.emit('local.get', held);
      return;
    }
    if (node.kind === 'literal') this.#literal(node, node.value);
    else if (node.kind === 'size') this.#sizes.write(node.dim);
    else if (node.kind === 'load' && node.lanes > 1 && isUnderLane(node.buffer.dtype))
      loadWidening(asm, this.#swizzle, node.buffer.dtype, this.#address(node));
    else if (node.kind === 'load') asm.emit(memoryInstruction('load', node), 0, this.#address(node));
    else if (node.kind === 'apply') this.#apply(node);
    if (!this.#shared.has(node)) return;
    const local = asm.borrow(valueType(node));
    this.#held.set(node, local);
    asm.emit('local.tee', local);
  }

  store(target: Access, value: Expr): void {
    const offset = this.#address(target);
    this.write(value);
    if (value.lanes > 1 && isUnderLane(target.buffer.dtype))
      storeNarrowing(this.#asm, this.#swizzle, target.buffer.dtype, offset);
    else this.#asm.emit(memoryInstruction('store', value), 0, offset);
  }

  #address(access: Access): number {
    const { offset } = access;
    const width = bytesPerElement(access.buffer.dtype);
    const rest = this.#sizes.address(addressOf(access, this.#around));
    if (!offset) return rest;
    // A moving offset may be negative, so the fixed one has to be added in full here.
    this.write(e.add(e.mul(offset, width), rest));
    this.#asm.emit('i32.add');
    return 0;
  }

  #literal({ dtype, lanes }: Expr, value: number | bigint): void {
    if (lanes === 1) {
      this.#asm.constant(scalarType(dtype), value);
      return;
    }
    const elements = repeat(dtype === 'bool' ? -Number(value) : Number(value), lanes);
    const bytes = raw(dtype === 'float32' ? Float32Array.from(elements) : Int32Array.from(elements));
    if (!this.#around.relaxed || bytes.every((byte) => byte === 0)) this.#asm.emit('v128.const', bytes);
    else this.#asm.emit('global.get', this.#around.globalFor(bytes));
  }

  /** Engines make one instruction of a swizzle by constants, and several of most shuffles. */
  readonly #swizzle = (picks: Bytes): void => {
    if (this.#around.relaxed) this.#asm.emit('global.get', this.#around.globalFor(picks));
    else this.#asm.emit('v128.const', picks);
    this.#asm.emit(this.#around.relaxed ? 'i8x16.relaxed_swizzle' : 'i8x16.swizzle');
  };

  #apply(node: Apply): void {
    const asm = this.#asm;
    const { op, args } = node;
    const [x, y] = args;
    switch (op) {
      case 'select':
        if (node.lanes > 1 && y.kind === 'literal' && Object.is(y.value, 0)) {
          for (const arg of [args[2], x]) this.write(arg);
          return asm.emit('v128.andnot');
        }
        for (const arg of [y, args[2], x]) this.write(arg);
        return asm.emit(node.lanes > 1 ? 'v128.bitselect' : 'select');
      case 'check':
        this.write(x);
        asm.emit('i32.eqz');
        asm.structure('if', () => {
          const report = reportIn(node);
          // What it computes in this branch is not there after it.
          if (report) new ExpressionWriter(asm, this.#sizes, this.#around, []).store(...report);
          this.#around.trap(String(node.detail));
        });
        return this.write(y);
      case 'clock':
      case 'runtime':
        for (const arg of args) this.write(arg);
        return asm.emit('call', this.#around.imported(op));
      case 'cast':
      case 'bitcast':
        this.write(x);
        return this.#convert(node, x);
      case 'splat':
      case 'pack':
        return this.#fillLanes(node);
      case 'lane':
        this.write(x);
        asm.emit(`${stemOf(x)}.extract_lane`, Number(node.detail));
        return this.#wrap(node.dtype);
      default:
        return this.#arithmetic(node);
    }
  }

  #arithmetic(node: Apply): void {
    const { op, args } = node;
    if (e.isDot(op)) return this.#dot(op, args);
    const [total, product] = args;
    // The other bytes of each unsigned one's lane are 0.
    if (this.#around.highBytes === 'unsigned' && addsBytes(node))
      return this.#dot('dotUint8', [...(product as Apply).args, total]);
    const mayFuse = this.#around.relaxed && node.detail === 'fusible' && stemOf(node) === 'f32x4';
    if (mayFuse && product.kind === 'apply' && product.op === 'mul') {
      for (const arg of [...product.args, total]) this.write(arg);
      this.#asm.emit('f32x4.relaxed_madd');
      return;
    }
    if (node.lanes > 1 && op === 'mulHigh') return this.#mulHigh(args);
    if (node.lanes > 1 && (op === 'shl' || op === 'shr') && args[1].kind !== 'literal') return this.#shiftEach(node);
    const instruction = instructionFor(node);
    const spelledOut = SPELLED_OUT[op];
    if (!instruction && spelledOut) {
      for (const arg of args) this.#shared.add(arg);
      this.write(spelledOut(args[0], args[1]));
      return;
    }
    // A vector is shifted by one scalar count.
    const isCount = (i: number) => i === 1 && (op === 'shl' || op === 'shr');
    for (const [i, arg] of args.entries()) this.write(isCount(i) && arg.lanes > 1 ? { ...arg, lanes: 1 } : arg);
    this.#asm.emit(instruction ?? op);
    if (MAY_OVERFLOW.includes(op) && node.lanes === 1) this.#wrap(node.dtype);
  }

  #dot(op: Dot, [left, right, total]: readonly Expr[]): void {
    this.#shared.add(left).add(right);
    writeDot(
      this.#asm,
      op,
      [() => this.write(left), () => this.write(right), () => this.write(total)],
      this.#around.highBytes,
    );
  }

  #mulHigh(args: readonly Expr[]): void {
    for (const arg of args) this.#shared.add(arg);
    writeMulHigh(this.#asm, () => {
      for (const arg of args) this.write(arg);
    });
  }

  /** No instruction shifts each lane by a count of its own. */
  #shiftEach({ op, args, dtype, lanes }: Apply): void {
    for (const arg of args) this.#shared.add(arg);
    const shifted = (i: number) => e.apply(op, [e.lane(args[0], i), e.lane(args[1], i)], dtype);
    this.write(e.pack(range(lanes).map(shifted)));
  }

  #fillLanes(node: Apply): void {
    const [first] = node.args;
    if (node.op === 'splat' && first.kind === 'load' && first.dtype !== 'bool' && !this.#held.has(first)) {
      this.#asm.emit('v128.load32_splat', 0, this.#address(first));
      return;
    }
    for (const [i, arg] of node.args.entries()) {
      this.write(arg);
      if (i === 0) this.#asm.emit(`${stemOf(node)}.splat`);
      else this.#asm.emit(`${stemOf(node)}.replace_lane`, i);
    }
    // True is all ones in a mask.
    if (node.dtype === 'bool') this.#asm.emit('i32x4.neg');
  }

  #convert(to: Apply, from: Expr): void {
    const target = stemOf(to);
    const source = stemOf(from);
    if (to.op === 'bitcast') {
      if (to.lanes === 1 && target !== source) this.#asm.emit(`${target}.reinterpret_${source}`);
    } else if (target !== source) {
      const truncation = `trunc_sat_${source}${signOf(to.dtype)}`;
      const signedNames = ['convert', 'extend'].map((name) => `${name}_${source}${signOf(from.dtype)}`);
      const names = [truncation, ...signedNames, `wrap_${source}`, `demote_${source}`, `promote_${source}`];
      this.#asm.emit(names.map((name) => `${target}.${name}`).find(hasOpcode) ?? `${target} from ${source}`);
    }
    if (to.lanes === 1) this.#wrap(to.dtype);
  }

  #wrap(dtype: DType): void {
    const { kind, bits } = DTYPES[dtype];
    if (bits >= 32) return;
    if (kind === 'int') {
      this.#asm.emit(`i32.extend${bits}_s`);
      return;
    }
    this.#asm.constant('i32', kind === 'bool' ? 1 : 2 ** bits - 1);
    this.#asm.emit('i32.and');
  }
}

function memoryInstruction(verb: 'load' | 'store', value: Expr): string {
  const { bits } = DTYPES[value.dtype];
  const narrow = bits < 32 ? bits + (verb === 'load' ? signOf(value.dtype) : '') : '';
  return `${valueType(value)}.${verb}${narrow}`;
}
