// Runs a model whose caches grow in place. They lie in the state segment, one after another.
//
// Nothing tells when a caller has let go of a tensor, and the collector cannot free part of a WebAssembly memory. So
// when the segment is full, every cache is evicted to JavaScript. Those still in use come back with their next call.
import { fillOutput } from '../feeds.ts';
import { aligned } from '../header.ts';
import type { Instance, Slot } from '../instance.ts';
import type { CacheCells, CacheLayout, Port } from '../manifest.ts';
import { type CachingRunner, runnerOf } from '../runner.ts';
import {
  arrayOf,
  copyOf,
  type Inputs,
  type InputTensor,
  type NumericTensor,
  type Outputs,
  sameDims,
  sizeOf,
} from '../tensors.ts';
import { Cache, grownDims, Held, LARGE, type Place } from './cache.ts';
import { copiedState } from './copied.ts';
import { executeLending } from './lending.ts';
import { type Stateful, shownOutputs } from './state.ts';

/** The segment may always be this long, and is emptied before it passes the other, unless one call needs more. */
const MIN_LIMIT = 2 ** 25;
const MAX_LIMIT = 2 ** 30;
/** A cache that is held gets room to grow, so that it moves ever more rarely. */
const ROOM_TO_GROW = 1.5;

/** An input that lies in the segment for a call. */
interface Claim {
  readonly slot: Slot;
  readonly cache: Cache;
  /** Absent for an input that does not grow, and is only fed again and again. */
  readonly layout: CacheLayout | undefined;
  /** What its place must have room for, and what a new place is given. */
  readonly needed: readonly number[];
  readonly ample: readonly number[];
}

/** Never none, so that no two places have one address. */
const bytesOf = ({ slot, ample }: Claim): number => aligned(sizeOf(ample) * arrayOf(slot.port).BYTES_PER_ELEMENT + 1);

const bytesOfAll = (claims: readonly Claim[]): number => claims.reduce((bytes, claim) => bytes + bytesOf(claim), 0);

function fits({ cache: { place }, layout, needed }: Claim): boolean {
  const axis = layout?.axis;
  return sameDims(place?.dims, needed, axis) && (axis === undefined || (place?.dims[axis] as number) >= needed[axis]);
}

class CacheSegment {
  readonly #instance: Instance;
  readonly #cells: CacheCells;
  /** In the order in which they lie. */
  #caches: Cache[] = [];
  /** The bytes that have come back since they were evicted, and so are better left in. */
  #returned = 0;

  constructor(instance: Instance) {
    this.#instance = instance;
    this.#cells = instance.manifest.cacheCells as CacheCells;
  }

  /** Checks the feeds, without reading any that is held, and lays out the memory for them. */
  prepare(feeds: Inputs): void {
    const instance = this.#instance;
    const isHeld = ({ port: { name, type } }: Slot) => feeds?.[name] instanceof Held && feeds[name].type === type;
    instance.accept(
      feeds,
      instance.inputs.filter((slot) => !isHeld(slot)),
    );
    for (const slot of instance.inputs.filter(isHeld)) {
      slot.fed = feeds[slot.port.name];
      instance.reshape(slot, slot.fed.dims);
    }
    instance.prepare();
  }

  /**
   * Runs the instance, and gives the caches that its outputs lie in, by their positions. Unless it `holds`, it changes
   * no cache that it is fed, and leaves no room to spare, so that every output lies densely.
   */
  execute(holds: boolean): Map<number, Cache> {
    const instance = this.#instance;
    const claims = this.#claim(holds);
    this.#place(claims);
    for (const { slot, cache, layout } of claims) {
      const { address, dims } = cache.place as Place;
      instance.header[slot.port.cell] = address;
      if (layout) instance.header[layout.capacityCell] = dims[layout.axis];
      // `prepare` gives any other input its own address back.
      else instance.prepared = false;
    }
    instance.execute(instance.inputs.filter((input) => !claims.some(({ slot }) => slot === input)));
    return new Map(claims.flatMap((claim) => this.#grown(claim)));
  }

  evictAll(): void {
    for (const cache of this.#caches) cache.evict();
    this.#caches = [];
    this.#returned = 0;
  }

  #claim(holds: boolean): Claim[] {
    const instance = this.#instance;
    const taken = new Set<Cache>();
    const isFree = (cache: Cache) => !taken.has(cache) && (cache.place?.instance ?? instance) === instance;
    return instance.inputs.flatMap((slot, i) => {
      const fed = slot.fed as InputTensor;
      const layout = this.#cells.caches.find(({ input }) => input === i);
      const held = holds && fed instanceof Held ? fed.cache : undefined;
      // It stays where it is if it is the latest, and if its rows lie as this input's do.
      const stays =
        held && isFree(held) && sameDims(held.dims, fed.dims) && sameDims(held.whole.dims, fed.dims, layout?.axis);
      if (!stays && !layout) return [];
      const cache = stays ? held : new Cache(slot.port, { data: fed.data, dims: fed.dims });
      taken.add(cache);
      const withRoom = (room: number) => (layout ? grownDims(instance, layout, fed.dims, room) : fed.dims);
      return { slot, cache, layout, needed: withRoom(1), ample: withRoom(holds ? ROOM_TO_GROW : 1) };
    });
  }

  #place(claims: readonly Claim[]): void {
    let moving = claims.filter((claim) => !fits(claim));
    if (moving.length === 0) return;
    while (this.#caches.at(-1)?.readers === 0) this.#caches.pop()?.evict();
    this.#returned += bytesOfAll(moving.filter(({ cache }) => cache.wasEvicted && !cache.place));
    const limit = MIN_LIMIT + 2 * (bytesOfAll(claims) + this.#returned);
    const end = () => this.#end + bytesOfAll(moving);
    if (end() > Math.min(limit, MAX_LIMIT)) {
      this.evictAll();
      moving = [...claims];
    }
    const instance = this.#instance;
    instance.extendSegment(this.#cells.segmentBytes, end());
    for (const claim of moving) {
      const { cache } = claim;
      const place = { instance, address: this.#cells.start + this.#end, bytes: bytesOf(claim), dims: claim.ample };
      this.#caches = this.#caches.filter((other) => other !== cache);
      cache.moveTo(place);
      this.#caches.push(cache);
    }
  }

  /** How much of the segment is in use. */
  get #end(): number {
    const place = this.#caches.at(-1)?.place;
    return place ? place.address + place.bytes - this.#cells.start : 0;
  }

  /** A branch may have put the output somewhere else instead. */
  #grown({ cache, layout }: Claim): [number, Cache][] {
    const port = layout && this.#instance.outputs[layout.output].port;
    if (!port || this.#instance.addressOf(port) !== cache.place?.address) return [];
    cache.dims = this.#instance.readDims(port, []);
    cache.outside = undefined;
    return [[layout.output, cache]];
  }
}

export function cachingRunner(instance: Instance): CachingRunner {
  const segment = new CacheSegment(instance);
  const { outputs } = instance;
  const byName = <T>(make: (slot: Slot, i: number) => T) =>
    Object.fromEntries(outputs.map((slot, i) => [slot.port.name, make(slot, i)]));
  function inMemory(slot: Slot): NumericTensor {
    const dims = [...instance.readDims(slot.port, slot.dims)];
    return { type: slot.port.type, data: instance.viewOf(slot), dims };
  }
  const copyOut = (slot: Slot): NumericTensor => {
    const tensor = inMemory(slot);
    return { ...tensor, data: tensor.data.slice() };
  };
  return {
    ...runnerOf(instance),
    run(feeds, targets) {
      segment.prepare(feeds);
      const borrower = instance.engine?.borrower;
      if (borrower && !targets) {
        const grown = executeLending(instance, borrower);
        return byName((slot, i) => grown.get(i) ?? copyOut(slot));
      }
      segment.execute(false);
      if (!targets) return byName(copyOut);
      for (const slot of outputs) {
        const { data, dims } = inMemory(slot);
        fillOutput(slot.port, targets[slot.port.name], data, dims);
      }
      return targets;
    },
    hold(feeds, except = []) {
      segment.prepare(feeds);
      const caches = segment.execute(true);
      return byName((slot, i) => {
        const cache = caches.get(i);
        const isWanted = !except.includes(slot.port.name);
        if (cache) return isWanted ? new Held(cache) : cache.read(cache.dims);
        const copy = copyOut(slot);
        // It may be fed at every step from now on, as an encoder's keys and values are.
        return isWanted && copy.data.length >= LARGE ? new Held(new Cache(slot.port, copy)) : copy;
      });
    },
    outputShapes(feeds) {
      segment.prepare(feeds);
      if (!instance.manifest.shapesKnown) segment.execute(false);
      return byName(({ port }) => instance.readDims(port, []));
    },
    dispose() {
      // What is held can still be read afterwards.
      segment.evictAll();
      instance.dispose();
    },
  };
}

/** Of a model's state, the caches are held, and anything else goes through JavaScript. */
export function withCaches(instance: Instance): Stateful {
  const { manifest } = instance;
  const runner = cachingRunner(instance);
  const shown = shownOutputs(manifest.outputs, manifest);
  const isCache = (i: number) => manifest.cacheCells?.caches.some(({ output }) => output === i);
  const copied = manifest.outputs.filter((port, i) => shown.includes(port) || !isCache(i)).map(({ name }) => name);
  const holding = { ...runner, run: (feeds: Inputs) => runner.hold(feeds, copied) as Outputs };
  const keep = (port: Port, made: InputTensor) => (made instanceof Held ? made : copyOf(port, made));
  return { runner, createState: () => copiedState(manifest, holding, keep) };
}
