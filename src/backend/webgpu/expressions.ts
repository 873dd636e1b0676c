// The expressions and the stores of one statement, as lines of WGSL. Each step has a name, so what they share is computed once.
import { getOrInsert, range } from '../../base/arrays.ts';
import { bytesPerElement, DTYPES } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Access, Apply, Buffer, Expr, Load, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { isAligned, type WordArray } from './bindings.ts';
import { inOtherTerms, literalOf, primitiveOf, typeOf, wrapped } from './primitives.ts';
import { spelledOut } from './sizes.ts';
import { CHUNK_BYTES } from './weights.ts';

export interface Surroundings {
  line(text: string): void;
  /** A new constant that holds a value. */
  define(text: string): string;
  /** Of a variable, a symbol or a steady size. */
  nameOf(held: Variable | Dim): string;
  /** Whether a size is the same throughout the kernel, so that the host can work it out. */
  readonly isSteady: (size: Dim) => boolean;
  /** What the host gives for a load from the header. */
  given(load: Load): string | undefined;
  /** The arrays that hold a buffer, and the first of its words or vectors there. */
  placeOf(buffer: Buffer): { readonly arrays: readonly WordArray[]; readonly first?: string };
  trap(message: string): string;
}

const atLane = (access: Access, lane: number): Access => ({ ...access, index: dim.add(access.index, lane) });

export class ExpressionWriter {
  readonly #around: Surroundings;
  readonly #nodes = new Map<Expr, string>();
  readonly #sizes = new Map<Dim, string>();
  readonly #steps = new Map<string, string>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** A name or a literal. */
  write(node: Expr): string {
    return getOrInsert(this.#nodes, node, () => {
      if (node.kind === 'literal') return literalOf(node, node.value);
      if (node.kind === 'variable') return this.#around.nameOf(node);
      if (node.kind === 'size') return this.#size(node.dim);
      return node.kind === 'load' ? (this.#around.given(node) ?? this.#load(node)) : this.#apply(node);
    });
  }

  store(target: Access, value: Expr): void {
    const { dtype } = target.buffer;
    const { bits } = DTYPES[dtype];
    const held = this.write(value);
    if (this.#isWholeVector(target, value.lanes)) return this.#put(target, 4, 0, `bitcast<vec4u>(${held})`);
    if (value.lanes > 1) {
      const lanes = range(value.lanes).map((i) => e.lane(value, i));
      if (bits >= 32 || !isAligned(target, value.lanes)) {
        for (const [i, lane] of lanes.entries()) this.store(atLane(target, i), lane);
        return;
      }
      const perWord = 32 / bits;
      for (const word of range(value.lanes / perWord)) {
        const parts = lanes.slice(word * perWord, (word + 1) * perWord);
        const joined = parts.map((lane, i) => e.shl(e.and(lane, 2 ** bits - 1), i * bits)).reduce(e.or);
        this.#put(target, perWord, word, `u32(${this.write(joined)})`);
      }
    } else if (bits === 64) {
      for (const word of range(2)) this.#put(target, 1 / 2, word, `${held}.${'xy'[word]}`);
    } else if (bits === 32) {
      this.#put(target, 1, 0, `bitcast<u32>(${held})`);
    } else {
      // Only this thread changes these bits, so it can tell which of them to flip.
      const [{ name }] = this.#around.placeOf(target.buffer).arrays;
      const element = `${name}[${this.#position(target, 32 / bits, 0)}]`;
      const shift = this.#shiftOf(target);
      const flipped = `((atomicLoad(&${element}) >> ${shift}) ^ u32(${held})) & ${2 ** bits - 1}u`;
      this.#around.line(`atomicXor(&${element}, (${flipped}) << ${shift});`);
    }
  }

  #step(text: string): string {
    return /^\w+$/.test(text) ? text : getOrInsert(this.#steps, text, () => this.#around.define(text));
  }

  #size(size: Dim): string {
    const { isSteady } = this.#around;
    return getOrInsert(this.#sizes, size, () =>
      dim.asSymbol(size) || isSteady(size) ? this.#around.nameOf(size) : this.write(spelledOut(size, isSteady)),
    );
  }

  #apply(node: Apply): string {
    const other = inOtherTerms(node);
    if (other) return this.write(other);
    const texts = node.args.map((arg) => this.write(arg));
    if (node.op === 'check') {
      this.#around.line(`if !${texts[0]} { ${this.#around.trap(String(node.detail))} }`);
      return texts[1];
    }
    // Arithmetic on constants alone may not overflow.
    if (node.args.every(({ kind }) => kind === 'literal')) texts[0] = this.#around.define(texts[0]);
    return this.#step(primitiveOf(node, texts));
  }

  #isWholeVector(access: Access, lanes: number): boolean {
    return lanes > 1 && this.#around.placeOf(access.buffer).arrays.every(({ hasVectors }) => hasVectors);
  }

  /** Where an access lies in its array, whose items hold so many elements, and then some items on. */
  #position({ buffer, index, offset }: Access, perItem: number, further: number): string {
    const { first } = this.#around.placeOf(buffer);
    const scaled = (size: Dim) => (perItem < 1 ? dim.mul(size, 1 / perItem) : dim.floorDiv(size, perItem));
    const moving = (at: Expr) => (perItem < 1 ? e.mul(at, 1 / perItem) : e.shr(at, Math.log2(perItem)));
    const own = offset ? e.add(moving(e.add(offset, e.size(index))), further) : e.size(dim.add(scaled(index), further));
    const text = this.write(own);
    if (first) return this.#step(`${first} + ${text}`);
    // A constant index may not be negative, even in code that never runs.
    return own.kind === 'literal' && own.value < 0 ? this.#around.define(text) : text;
  }

  #put(target: Access, perItem: number, further: number, text: string): void {
    const [{ name, isAtomic }] = this.#around.placeOf(target.buffer).arrays;
    const item = `${name}[${this.#position(target, perItem, further)}]`;
    this.#around.line(isAtomic ? `atomicStore(&${item}, ${text});` : `${item} = ${text};`);
  }

  /** Weights that lie in several chunks are read from each, and the right one is chosen. */
  #get(access: Access, perItem: number, further = 0): string {
    const position = this.#position(access, perItem, further);
    const [{ name, isAtomic, hasVectors }, ...later] = this.#around.placeOf(access.buffer).arrays;
    const fromChunk = (earlier: string, chunk: WordArray, i: number) => {
      const start = ((i + 1) * CHUNK_BYTES) / (hasVectors ? 16 : 4);
      return `select(${earlier}, ${chunk.name}[${position} - ${start}], ${position} >= ${start})`;
    };
    return this.#step(later.reduce(fromChunk, isAtomic ? `atomicLoad(&${name}[${position}])` : `${name}[${position}]`));
  }

  /** Where a narrow element starts in its word. */
  #shiftOf({ buffer, index, offset }: Access): string {
    const { bits } = DTYPES[buffer.dtype];
    const perWord = 32 / bits;
    const own = offset ? e.and(e.add(offset, e.size(index)), perWord - 1) : e.size(dim.mod(index, perWord));
    return own.kind === 'literal' ? `${Number(own.value) * bits}u` : this.#step(`u32(${this.write(own)}) * ${bits}u`);
  }

  #load(node: Load): string {
    const { dtype } = node.buffer;
    const type = typeOf(node);
    const bytes = bytesPerElement(dtype);
    if (this.#isWholeVector(node, node.lanes)) return this.#step(`bitcast<${type}>(${this.#get(node, 4)})`);
    if (node.lanes > 1)
      return this.#step(`${type}(${range(node.lanes).map((i) => this.#load(e.load(atLane(node, i))))})`);
    if (bytes === 8) return this.#step(`vec2u(${range(2).map((word) => this.#get(node, 1 / 2, word))})`);
    const word = this.#get(node, 4 / bytes);
    if (bytes === 4 || node.word) return this.#step(`bitcast<${type}>(${word})`);
    const low = `i32(${word} >> ${this.#shiftOf(node)})`;
    return this.#step(dtype === 'bool' ? `(${low} & 255) != 0` : wrapped(dtype, low));
  }
}
