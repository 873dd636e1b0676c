// Starting a native addon, in Node.
import { fail } from '../../base/errors.ts';
import { CELLS } from '../header.ts';
import type { Engine, RuntimeCallback } from '../instance.ts';
import { hostCores } from './cores.ts';
import {
  bytesIn,
  type FileSource,
  isPlace,
  type OnProgress,
  type OwnFile,
  STAMP_BYTES,
  streamInto,
  unstamped,
} from './files.ts';
import type { WeightWriter } from './weights.ts';

export interface Addon {
  readonly path: string;
  /** Its export is named for its source, so that one which is stale or another model's is refused. */
  readonly entry: string;
}

interface Host {
  /** The segment for them, to be filled and then detached. */
  readonly weights: ArrayBuffer;
  detach(buffer: ArrayBuffer): void;
  /** Each gives undefined where all is well and the arena has not moved. Otherwise 0, or the number of a message. */
  prepare(): number | undefined;
  run(callback?: RuntimeCallback): number | undefined;
  borrow(arrays: readonly unknown[]): void;
  /** The arena, unless it has been handed out since it last moved. It is good only while the host is kept. */
  arena(outgrown?: ArrayBuffer): ArrayBuffer | undefined;
  dispose(arena: ArrayBuffer): void;
}

/** Comes before loading, which runs code. An addon may have been stripped or signed, so its length tells nothing. */
function checkAddon({ path, entry }: Addon, bytes: Buffer): void {
  // The system would map the missing part of an ELF file, and Node die on touching it. Its section headers come last.
  const isCutOff = () => bytes.toString('latin1', 0, 5) === '\x7fELF\x02' && bytes.readUInt32LE(0x28) > bytes.length;
  if (!bytes.includes(entry) || isCutOff()) fail('io', `model.node from ${path} is another module's, or is cut off`);
}

/** `seal` ends the writing of the weights. */
function openAddon({ path, entry }: Addon): { engine: Engine; segment: Uint8Array; seal(): void } {
  let host: Host;
  try {
    const addon = { exports: {} as Record<string, (cores: number) => Host> };
    process.dlopen(addon, path);
    if (!addon.exports[entry]) throw new Error('an older file of that name is already loaded');
    host = addon.exports[entry](hostCores());
  } catch (error) {
    return fail('io', `cannot load ${path}: ${(error as Error).message}`);
  }
  const memory = { buffer: host.arena() as ArrayBuffer };
  const settle = (outcome: number | undefined): undefined => {
    if (outcome === undefined) return;
    memory.buffer = host.arena(memory.buffer) ?? memory.buffer;
    new Int32Array(memory.buffer)[CELLS.trap] = outcome;
    if (outcome !== 0) throw new Error('the model failed');
  };
  const engine = {
    memory,
    prepare: () => settle(host.prepare()),
    run: (callback?: RuntimeCallback) => settle(host.run(callback)),
    borrower: { borrow: host.borrow, allocate: (bytes: number) => Buffer.allocUnsafeSlow(bytes).buffer },
    dispose: () => host.dispose(memory.buffer),
  };
  return { engine, segment: new Uint8Array(host.weights), seal: () => host.detach(host.weights) };
}

export function engineOfAddon(addon: Addon, writeWeights: WeightWriter): Engine {
  const { engine, segment, seal } = openAddon(addon);
  try {
    writeWeights(segment);
    return engine;
  } catch (error) {
    engine.dispose?.();
    throw error;
  } finally {
    seal();
  }
}

/** The same, for weights that take time to arrive. */
export async function startAddon(addon: Addon, writeWeights: (segment: Uint8Array) => unknown): Promise<Engine> {
  const { engine, segment, seal } = openAddon(addon);
  try {
    await writeWeights(segment);
    return engine;
  } catch (error) {
    engine.dispose?.();
    throw error;
  } finally {
    seal();
  }
}

function pathOf(name: string, place: FileSource): string {
  if (!isPlace(place)) fail('usage', `${name} must be given as a path`);
  return String(place).startsWith('file:')
    ? process.getBuiltinModule('node:url').fileURLToPath(place)
    : process.getBuiltinModule('node:path').resolve(String(place));
}

function withFile<T>(name: string, path: string, read: (fs: typeof import('node:fs'), file: number) => T): T {
  const fs = process.getBuiltinModule('node:fs');
  try {
    const file = fs.openSync(path, 'r');
    try {
      return read(fs, file);
    } finally {
      fs.closeSync(file);
    }
  } catch (error) {
    return fail('io', `cannot load ${name} from ${path}: ${(error as Error).message}`);
  }
}

const readWhole = (name: string, path: string): Buffer => withFile(name, path, (fs, file) => fs.readFileSync(file));

/** Reads model.bin straight into the weights' segment. */
function readingFrom(own: OwnFile, path: string): WeightWriter {
  const [name, size, stamp] = own;
  return (segment) => {
    // The byte to spare shows a file that is too long.
    const end = new Uint8Array(STAMP_BYTES + 1);
    const length = withFile(name, path, (fs, file) => fs.readvSync(file, [segment, end]));
    if (length === size && end.subarray(0, STAMP_BYTES).join() === stamp) return;
    segment.set(unstamped(bytesIn(own, readWhole(name, path), ` from ${path}`)));
  };
}

function ownAddon(entry: string, place: FileSource): Addon {
  const addon = { path: pathOf('model.node', place), entry };
  checkAddon(addon, readWhole('model.node', addon.path));
  return addon;
}

/** Starts a standalone module from its two files. */
export const loadAddon = async (
  entry: string,
  code: FileSource,
  own: OwnFile,
  weights: FileSource,
  onProgress?: OnProgress,
): Promise<Engine> => startAddon(ownAddon(entry, code), (segment) => streamInto(segment, own, weights, onProgress));

export function loadAddonSync(entry: string, code: FileSource, own: OwnFile, weights: FileSource): Engine {
  const copying: WeightWriter = (segment) => segment.set(unstamped(bytesIn(own, weights)));
  return engineOfAddon(ownAddon(entry, code), isPlace(weights) ? readingFrom(own, pathOf(own[0], weights)) : copying);
}
