// The JavaScript half of a compiled model. `createRunner` is written into model.mjs as its own source text,
// so it must use nothing from outside itself.

import type { DType, TypedArray, TypedArrayConstructor } from '../base/dtype.ts';
import type { ErrorCode } from '../base/errors.ts';
import type { Manifest, PortInfo, PortLayout } from './manifest.ts';

export interface Engine {
  readonly memory: { readonly buffer: ArrayBufferLike };
  prepare(): void;
  /** True where it has moved to another memory instead, and must be given its inputs and run again. */
  run(): boolean | undefined;
  dispose?(): void;
  /** It runs before this settles too, but more slowly. */
  readonly ready?: Promise<unknown>;
}

export interface InputTensor {
  readonly type?: DType;
  readonly data: TypedArray | string[];
  readonly dims: readonly number[];
}

export interface NumericTensor {
  type: DType;
  data: TypedArray;
  dims: number[];
}

type Inputs = Readonly<Record<string, InputTensor>>;
type Outputs = Record<string, NumericTensor>;

export interface Runner {
  readonly inputs: readonly PortInfo[];
  readonly outputs: readonly PortInfo[];
  /** Synchronous. The results are the caller's to keep. Given `outputs`, it fills those and allocates nothing. */
  run(inputs: Inputs, outputs?: Outputs): Outputs;
  /** The dims of each output, for allocating them. Where those depend on the data, this runs the model. */
  outputShapes(inputs: Inputs): Record<string, number[]>;
  /** Takes a model that keeps state back to its saved state. It does nothing to any other. */
  reset(): void;
  /** Lets go of the memory now. It also goes with the object. */
  dispose(): void;
}

export type Raise = (code: ErrorCode, message: string) => never;

export function createRunner(manifest: Manifest, engine: Engine | undefined, raise: Raise): Runner {
  const arrays: Partial<Record<DType, TypedArrayConstructor>> = {
    float16: Uint16Array,
    bfloat16: Uint16Array,
    float32: Float32Array,
    float64: Float64Array,
    bool: Uint8Array,
    int8: Int8Array,
    int16: Int16Array,
    int32: Int32Array,
    int64: BigInt64Array,
    uint8: Uint8Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    uint64: BigUint64Array,
  };
  const slotFor = (port: PortLayout) => {
    const array = arrays[port.type] ?? Uint8Array;
    return {
      port,
      alias: port.name.endsWith(':0') ? port.name.slice(0, -2) : `${port.name}:0`,
      array,
      dims: port.dims.map(() => -1),
      address: -1,
      view: new array(0) as TypedArray,
      fed: undefined as InputTensor | undefined,
    };
  };
  type Slot = ReturnType<typeof slotFor>;
  const [inputs, outputs] = [manifest.inputs.map(slotFor), manifest.outputs.map(slotFor)];
  let header: Int32Array = new Int32Array(0);
  let buffer: ArrayBufferLike | undefined;
  let prepared = false;

  const live = (): Engine => engine ?? raise('usage', 'the model has been disposed');
  const show = (dims: readonly unknown[]) => `[${dims.join(', ')}]`;
  const sizeOf = (dims: readonly number[]) => {
    let size = 1;
    for (let axis = 0; axis < dims.length; axis++) size *= dims[axis];
    return size;
  };
  // By name, since a tensor may come from another realm, such as a test runner's sandbox.
  const holds = (data: unknown, { array }: Slot) =>
    data instanceof array || (data as TypedArray | undefined)?.[Symbol.toStringTag] === array.name;

  /** Growing the memory empties every view of it, or leaves them short where it is shared. */
  function refreshViews(): void {
    if (buffer === live().memory.buffer) return;
    buffer = live().memory.buffer;
    header = new Int32Array(buffer, manifest.arenaStart);
    for (const slot of [...inputs, ...outputs]) slot.address = -1;
  }

  function viewOf(slot: Slot): TypedArray {
    const address = header[slot.port.cell];
    const size = sizeOf(slot.dims);
    if (slot.address !== address || slot.view.length !== size) {
      slot.address = address;
      slot.view = new slot.array(header.buffer, size === 0 ? 0 : manifest.arenaStart + address, size);
    }
    return slot.view;
  }

  function explainTrap(error: unknown, code: ErrorCode, context: string): never {
    refreshViews();
    const message = manifest.messages[header[0] - 1] ?? String(error);
    header[0] = 0;
    return raise(code, context + message);
  }

  function prepare(): void {
    prepared = false;
    const sizes = new Map<number, number>();
    for (const slot of inputs) {
      const { name, dims, sizeCells = [] } = slot.port;
      const given = slot.fed?.dims ?? [];
      const wanted = dims.map((extent, axis) => sizes.get(sizeCells[axis]) ?? extent);
      const fits = (extent: number, axis: number) => {
        if (sizeCells[axis] > 0 && !sizes.has(sizeCells[axis])) sizes.set(sizeCells[axis], Math.max(extent | 0, 0));
        return extent === (sizes.get(sizeCells[axis]) ?? dims[axis]);
      };
      if (given.length !== dims.length || !given.every(fits))
        raise('invalid-input', `the input '${name}' must have shape ${show(wanted)}, and has ${show(given)}`);
      slot.dims = [...given];
    }
    for (const [cell, size] of sizes) header[cell] = size;
    // The seed of random operators.
    header[1] = Math.random() * 2 ** 32;
    try {
      live().prepare();
    } catch (error) {
      explainTrap(
        error,
        'invalid-input',
        `the inputs' shapes do not fit the model (${inputs.map(({ port, dims }) => `'${port.name}' is ${show(dims)}`).join(', ')}): `,
      );
    }
    refreshViews();
    prepared = true;
  }

  /** Checks the inputs, and lays the arena out again if their shapes have changed. */
  function accept(feeds: Inputs): void {
    refreshViews();
    let same = prepared;
    for (let i = 0; i < inputs.length; i++) {
      const slot = inputs[i];
      const { name, type, dims } = slot.port;
      const fed = feeds?.[name] ?? feeds?.[slot.alias];
      if (!fed?.data || !Array.isArray(fed.dims))
        raise(
          'invalid-input',
          `the input '${name}' (${type}${show(dims)}) is missing, or is not a tensor with data and dims`,
        );
      if ((fed.type ?? type) !== type)
        raise('invalid-input', `the input '${name}' must be ${type}, and is ${fed.type}`);
      if (!holds(fed.data, slot))
        raise(
          'invalid-input',
          `the input '${name}' must be ${type} in a ${slot.array.name}, and is in a ${fed.data.constructor.name}`,
        );
      if (fed.data.length !== sizeOf(fed.dims))
        raise('invalid-input', `the input '${name}' has ${fed.data.length} elements for shape ${show(fed.dims)}`);
      slot.fed = fed;
      same &&= fed.dims.length === slot.dims.length;
      for (let axis = 0; same && axis < slot.dims.length; axis++) same = fed.dims[axis] === slot.dims[axis];
    }
    if (!same) prepare();
  }

  function execute(): void {
    for (let i = 0; i < inputs.length; i++)
      (viewOf(inputs[i]) as Float32Array).set(inputs[i].fed?.data as Float32Array);
    let moved: boolean | undefined;
    try {
      moved = live().run();
    } catch (error) {
      explainTrap(error, 'runtime', '');
    }
    refreshViews();
    if (moved) execute();
  }

  function readDims({ port, dims }: Slot): number[] {
    for (let axis = 0; axis < dims.length; axis++) dims[axis] = header[port.cell + 1 + axis];
    return dims;
  }

  function fill(slot: Slot, target: NumericTensor | undefined): void {
    const view = viewOf(slot);
    if (!target || !holds(target.data, slot) || target.data.length !== view.length) {
      raise(
        'invalid-input',
        `the tensor for the output '${slot.port.name}' must be ${slot.port.type}${show(slot.dims)}`,
      );
    }
    (target.data as Float32Array).set(view as Float32Array);
    let same = target.dims?.length === slot.dims.length;
    for (let axis = 0; same && axis < slot.dims.length; axis++) same = target.dims[axis] === slot.dims[axis];
    if (!same) target.dims = [...slot.dims];
  }

  // Outputs are copied from this, so that an output named like a property of every object is still a plain key.
  const blank = Object.fromEntries(outputs.map(({ port }) => [port.name, undefined as unknown as NumericTensor]));
  const describe = ({ name, type, dims }: PortLayout): PortInfo => ({ name, type, dims: [...dims] });
  return {
    inputs: manifest.inputs.map(describe),
    outputs: manifest.outputs.map(describe),
    run(feeds, targets) {
      accept(feeds);
      execute();
      const results = targets ?? { ...blank };
      for (let i = 0; i < outputs.length; i++) {
        const slot = outputs[i];
        const dims = readDims(slot);
        if (targets) fill(slot, targets[slot.port.name]);
        else results[slot.port.name] = { type: slot.port.type, data: viewOf(slot).slice(), dims: dims.slice() };
      }
      return results;
    },
    outputShapes(feeds) {
      accept(feeds);
      if (!manifest.shapesKnown) execute();
      return Object.fromEntries(outputs.map((slot) => [slot.port.name, [...readDims(slot)]]));
    },
    reset() {},
    dispose() {
      engine?.dispose?.();
      engine = undefined;
      buffer = undefined;
      header = new Int32Array(0);
      for (const slot of [...inputs, ...outputs]) Object.assign(slot, { view: new slot.array(0), fed: undefined });
    },
  };
}
