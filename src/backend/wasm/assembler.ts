import { getOrInsert } from '../../base/arrays.ts';
import { type Bytes, raw, signed, signed32, unsigned, type ValueType, type WasmFunction } from './encoding.ts';
import { opcode } from './opcodes.ts';

const NO_RESULT = 0x40;

/** The instructions and locals of one function. */
export class Assembler {
  readonly code: number[] = [];
  /** The parameters come first. */
  readonly locals: ValueType[] = [];
  readonly #named = new Map<unknown, number>();
  readonly #spare = new Map<ValueType, number[]>();
  readonly #globals: ReadonlyMap<unknown, number>;
  #borrowed: number[] = [];

  /** `globals` gives the index of the global for each owner that has one in place of a local. */
  constructor(globals: ReadonlyMap<unknown, number> = new Map()) {
    this.#globals = globals;
  }

  emit(name: string, ...immediates: readonly (number | Bytes)[]): void {
    const { code } = this;
    for (const byte of opcode(name)) code.push(byte);
    for (const immediate of immediates) {
      if (typeof immediate === 'number' && immediate < 128) code.push(immediate);
      else for (const byte of typeof immediate === 'number' ? unsigned(immediate) : immediate) code.push(byte);
    }
  }

  constant(type: Exclude<ValueType, 'v128'>, value: number | bigint): void {
    if (type === 'i32')
      this.emit('i32.const', signed32(typeof value === 'number' ? value : Number(BigInt.asIntN(32, value))));
    else if (type === 'i64') this.emit('i64.const', signed(BigInt.asIntN(64, BigInt(value))));
    else this.emit(`${type}.const`, raw((type === 'f32' ? Float32Array : Float64Array).of(Number(value))));
  }

  /** A `block`, `loop` or `if`. */
  structure(name: string, body: () => void): void {
    this.emit(name, [NO_RESULT]);
    body();
    this.emit('end');
  }

  finish(params: number): Omit<WasmFunction, 'name'> {
    return { params, locals: this.locals.slice(params), code: this.code };
  }

  /** The local that belongs to `owner`. */
  local(owner: unknown, type: ValueType): number {
    return getOrInsert(this.#named, owner, () => this.locals.push(type) - 1);
  }

  /** Reads or writes the global or the local that belongs to `owner`. */
  access(verb: 'get' | 'set' | 'tee', owner: unknown, type: ValueType): void {
    const global = this.#globals.get(owner);
    if (global === undefined) {
      this.emit(`local.${verb}`, this.local(owner, type));
      return;
    }
    if (verb !== 'get') this.emit('global.set', global);
    if (verb !== 'set') this.emit('global.get', global);
  }

  /** A local that is free again after `release`. */
  borrow(type: ValueType): number {
    const local = this.#spare.get(type)?.pop() ?? this.locals.push(type) - 1;
    this.#borrowed.push(local);
    return local;
  }

  release(): void {
    for (const local of this.#borrowed.reverse()) getOrInsert(this.#spare, this.locals[local], () => []).push(local);
    this.#borrowed = [];
  }
}
