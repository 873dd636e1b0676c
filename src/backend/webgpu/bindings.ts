// Where a kernel's buffers lie for its shader. Each is in an array of words or of vectors, from some word on.
import { getOrInsert, range } from '../../base/arrays.ts';
import { bytesPerElement } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { isMultiple } from '../../compile/gpu/workgroup.ts';
import { isInHeader } from '../../compile/memory/header.ts';
import type { Program } from '../../compile/program.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { everyStatement, expressionsOf, type Kernel, type Local } from '../../loop-ir/code.ts';
import type { Access, Buffer } from '../../loop-ir/expr.ts';
import { loadsOf } from '../../loop-ir/transform.ts';
import { CHUNK_BYTES } from './weights.ts';

const MAX_BINDINGS = 8;

export interface WordArray {
  name: string;
  /** Whether every access is to a whole vector. */
  hasVectors: boolean;
  /** Whether parts of words are stored, which other threads share. */
  isAtomic: boolean;
  isWritten: boolean;
  /** The addresses of the regions that it binds. The runtime joins several into one. `~i` is a chunk of weights. */
  readonly regions: Dim[];
  readonly local?: Local;
}

export interface Place {
  /** Several for weights that are too large for one. */
  arrays: readonly WordArray[];
  /** How many bytes from the array's start it lies, for the host to work out. */
  readonly start?: Dim;
  /** Its region's position among those that the runtime joins. */
  joined?: number;
}

/** Whether the lanes of an access fill one word, or one vector of words. */
export function isAligned({ index, offset }: Access, lanes: number): boolean {
  const factor = offset?.kind === 'apply' && offset.op === 'mul' ? offset.args[1] : undefined;
  const movesEvenly = !offset || (factor?.kind === 'literal' && Number(factor.value) % lanes === 0);
  return lanes > 1 && movesEvenly && isMultiple(index, lanes);
}

interface Use {
  isVector: boolean;
  isAtomic: boolean;
  isWritten: boolean;
  readonly buffer: Buffer;
}

function usesIn({ body }: Kernel): Use[] {
  const uses = new Map<Dim, Use>();
  const note = (access: Access, lanes: number, isStore: boolean) => {
    const { buffer } = access;
    const use = getOrInsert(uses, buffer.address, () => ({
      buffer,
      isVector: true,
      isAtomic: false,
      isWritten: false,
    }));
    const bytes = bytesPerElement(buffer.dtype) * (isAligned(access, lanes) ? lanes : 1);
    use.isVector &&= bytes === 16;
    use.isAtomic ||= isStore && bytes < 4;
    use.isWritten ||= isStore;
  };
  for (const statement of everyStatement(body)) {
    if (statement.kind === 'store') note(statement.target, statement.value.lanes, true);
    const read =
      statement.kind === 'store' ? [statement.value, statement.target.offset ?? []].flat() : expressionsOf(statement);
    for (const load of read.flatMap(loadsOf)) note(load, load.lanes, false);
  }
  return [...uses.values()].filter(({ buffer }) => !isInHeader(buffer));
}

export class Bindings {
  /** By the address of each buffer. */
  readonly places = new Map<Dim, Place>();
  readonly locals: WordArray[] = [];
  readonly bound: WordArray[];
  readonly #arrays = new Map<Dim | string, WordArray>();

  /** `spare` bindings are left for the caller. */
  constructor(kernel: Kernel, program: Program, chunks: readonly number[], spare: number) {
    const uses = usesIn(kernel);
    const place = (isMixed: boolean) => {
      this.#arrays.clear();
      for (const use of uses) this.places.set(use.buffer.address, this.#placeOf(use, kernel, program, chunks, isMixed));
      return [...this.#arrays.values()].filter(({ local }) => !local);
    };
    const room = MAX_BINDINGS - spare;
    const apart = place(false);
    this.bound = apart.length > room ? this.#joinExcess(place(true), room) : apart;
    if (this.bound.length > room)
      fail('unsupported', `'${kernel.label}' needs ${this.bound.length} buffers at once, and WebGPU binds ${room}`);
    this.locals = [...this.#arrays.values()].filter(({ local }) => local);
    for (const [i, array] of [...this.bound, ...this.locals].entries()) array.name = `b${i}`;
  }

  /** Unless `isMixed`, weights that are read in vectors have a binding apart from the others. */
  #placeOf(use: Use, { grid }: Kernel, program: Program, chunks: readonly number[], isMixed: boolean): Place {
    const { address, constant } = use.buffer;
    const arrayFor = (key: Dim | string, regions: Dim[], local?: Local) => {
      const blank = { name: '', hasVectors: true, isAtomic: false, isWritten: false, regions, local };
      const array = getOrInsert(this.#arrays, key, () => blank);
      array.hasVectors &&= use.isVector;
      array.isAtomic ||= use.isAtomic;
      array.isWritten ||= use.isWritten;
      return array;
    };
    const local = grid?.locals.get(address);
    if (local) return { arrays: [arrayFor(address, [], local)] };
    if (constant) {
      const offset = Number(program.addresses.get(address));
      const first = Math.min(
        chunks.findLastIndex((start) => start <= offset),
        chunks.length - 2,
      );
      const own = range(Math.max(Math.ceil(constant.byteLength / CHUNK_BYTES), 1), first);
      const arrays = own.map((chunk) => arrayFor(`${chunk},${isMixed || use.isVector}`, [~chunk]));
      return { arrays, start: offset - (chunks[first] ?? 0) };
    }
    const region = program.backing.get(use.buffer)?.[0].address ?? address;
    return { arrays: [arrayFor(region, [region])], start: region === address ? undefined : dim.sub(address, region) };
  }

  /** The last regions that are only read become one binding. */
  #joinExcess(bound: WordArray[], room: number): WordArray[] {
    const isJoinable = ({ isWritten, regions: [region] }: WordArray) => !isWritten && dim.intervalOf(region)[0] >= 0;
    const excess = bound.length > room ? bound.filter(isJoinable).slice(room - bound.length - 1) : [];
    if (excess.length < 2) return bound;
    const regions = excess.flatMap((array) => array.regions);
    const joined = { ...excess[0], hasVectors: excess.every(({ hasVectors }) => hasVectors), regions };
    for (const place of this.places.values())
      if (excess.includes(place.arrays[0]))
        Object.assign(place, { joined: excess.indexOf(place.arrays[0]), arrays: [joined] });
    return [...bound.filter((array) => !excess.includes(array)), joined];
  }
}

export function declarationOf({ name, hasVectors, isAtomic, isWritten, local }: WordArray, binding: number): string {
  const element = isAtomic ? 'atomic<u32>' : hasVectors ? 'vec4u' : 'u32';
  if (!local)
    return `@group(0) @binding(${binding}) var<storage${isWritten ? ', read_write' : ''}> ${name}: array<${element}>;`;
  const length = Math.ceil(local.bytes / (hasVectors ? 16 : 4));
  return `var<${local.scope === 'thread' ? 'private' : 'workgroup'}> ${name}: array<${element}, ${length}>;`;
}
