// Weights as panels. They keep the type that they are stored in, and their scales are packed beside them.
import { getOrInsert, product } from '../../base/arrays.ts';
import { DTYPES } from '../../base/dtype.ts';
import type { Encoded } from '../../base/encoded.ts';
import { aroundAxis, stridedOffsets } from '../../base/indexing.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { bind } from '../../loop-ir/transform.ts';
import type { Memory } from '../memory/buffers.ts';
import { denseView, type View } from '../memory/view.ts';
import { lift } from './levels.ts';
import { type Matrices, packPanels } from './pack.ts';
import type { Packing, Panels, Window } from './packing.ts';

const runOf = ({ depth, runAxes }: Window): number => product(depth.slice(depth.length - runAxes));

function matricesOf(window: Window): Matrices {
  const { offset, strides, batch, depth, columns } = window;
  return {
    starts: stridedOffsets(batch, strides, offset),
    terms: stridedOffsets(depth, strides.slice(batch.length)),
    run: runOf(window),
    columns,
    columnStride: strides[strides.length - 1],
  };
}

/** An axis that the weights are broadcast along is packed only once. */
export function broadcastOver(view: View, batch: readonly Dim[]): View {
  return { ...view, strides: view.strides.map((stride, axis) => (batch[axis] === 1 ? 0 : stride)) };
}

/** Nothing is read until the panels are. Equal weights, such as those of two branches, share theirs. */
function pack(memory: Memory, source: Tensor, window: Window, width: number): View {
  const { batch, depth, runAxes, columns } = window;
  const words = Math.ceil((runOf(window) * DTYPES[source.dtype].bits) / 32);
  const dims = [...batch, Math.ceil(columns / width), ...depth.slice(0, depth.length - runAxes), words, width];
  const make = (room: Uint8Array = new Uint8Array(4 * product(dims))) => {
    const { buffer, byteOffset, length } = room;
    const data = new Int32Array(buffer, byteOffset, length / 4);
    packPanels(source, matricesOf(window), width, data);
    if (source.dtype === 'float16') lift(new Uint16Array(buffer, byteOffset, length / 2));
    return source.dtype === 'float32' ? new Float32Array(buffer, byteOffset, data.length) : data;
  };
  const packed = new Tensor(source.dtype === 'float32' ? 'float32' : 'int32', dims, make);
  return broadcastOver(denseView(memory.derivedWeights(source, JSON.stringify([window, width]), packed), dims), batch);
}

/** Zero points have a byte each, which a tile widens as it loads them. */
function packZeros(memory: Memory, zeros: Tensor, window: Window, width: number): View {
  const dims = [...window.batch, Math.ceil(window.columns / width), ...window.depth, width];
  const isSigned = DTYPES[zeros.dtype].kind === 'int';
  const packed = new Tensor(isSigned ? 'int8' : 'uint8', dims, () => {
    const wide = new Tensor('int32', zeros.dims, Int32Array.from(zeros.numbers()));
    const words = new Int32Array(product(dims));
    packPanels(wide, matricesOf(window), width, words);
    return new (isSigned ? Int8Array : Uint8Array)(words);
  });
  return broadcastOver(denseView(memory.weights(packed), dims), window.batch);
}

/** Which scale serves the level at an offset. */
function scaleIndex({ dims }: Tensor, { scales, axis, block }: Quantization<Tensor>, offset: Dim): Dim {
  if (scales.size === 1) return 0;
  const [, length, inner] = aroundAxis(dims, axis);
  const position = dim.mod(dim.floorDiv(offset, inner), length);
  if (!block) return position;
  const line = dim.floorDiv(offset, length * inner);
  const steps = [Math.ceil(length / block) * inner, inner, 1];
  return dim.dot([line, dim.floorDiv(position, block), dim.mod(offset, inner)], steps);
}

/**
 * The window on the scales that has one for each `block` of the depth, or else for all of it. It is there only if no
 * scale changes within those, and they lie at even steps.
 */
function scaleWindow(levels: Tensor, how: Quantization<Tensor>, window: Window, block?: number): Window | undefined {
  const { offset, strides, batch, depth, columns } = window;
  const outer = batch.map(counterBelow);
  const column = counterBelow(columns);
  const indexAt = (inDepth: readonly Dim[]) =>
    scaleIndex(levels, how, dim.dot([offset, ...outer, ...inDepth, column], [1, ...strides]));

  const whole = block ? Math.floor(product(depth) / block) : 1;
  const rest = block ? product(depth) % block : 0;
  const which = counterBelow(whole);
  const inBlock = (i: Dim, length: number) => {
    const position = dim.add(dim.mul(i, block ?? 0), counterBelow(length));
    return depth.map((extent) => (extent === 1 ? 0 : position));
  };
  const index = indexAt(block ? inBlock(which, block) : depth.map(counterBelow));
  const counters = [...outer, which, column];
  const first = bind(index, new Map(counters.map((counter) => [counter, 0])));
  const steps = counters.map((counter) => dim.slopeOf(index, counter));
  if (typeof first !== 'number' || !steps.every((step) => typeof step === 'number')) return undefined;
  if (rest > 0) {
    const last = indexAt(inBlock(whole, rest));
    const gap = dim.sub(last, bind(index, new Map([[which, 0]])));
    if (typeof gap !== 'number' || (whole > 1 && gap !== whole * steps[batch.length])) return undefined;
    steps[batch.length] = gap / whole;
  }
  return { offset: first, strides: steps, batch, depth: [whole + Math.sign(rest)], runAxes: 1, columns };
}

function packScaling(memory: Memory, levels: Tensor, how: Quantization<Tensor>, window: Window, width: number) {
  const run = runOf(window);
  const { zeros, block = 0 } = how;
  const isOneAxis = window.depth.filter((extent) => extent !== 1).length === 1;
  const fillsWords = (block * DTYPES[levels.dtype].bits) % 32 === 0;
  const forAll = scaleWindow(levels, how, window);
  const mayHaveBlocks = isOneAxis && fillsWords && block > 0 && block < run;
  const scales = forAll ?? (mayHaveBlocks ? scaleWindow(levels, how, window, block) : undefined);
  return (
    scales && {
      block: forAll ? run : block,
      scales: pack(memory, how.scales, scales, width),
      zeros: zeros.size === 1 ? Number(zeros.item()) : packZeros(memory, zeros, scales, width),
    }
  );
}

/** Gives nothing where the scales change along the depth in a way that a tile cannot follow. */
function packEncoded(
  memory: Memory,
  { levels, quantization }: Encoded,
  window: Window,
  width: number,
): Panels | undefined {
  const scaling = quantization && packScaling(memory, levels, quantization, window, width);
  if (quantization && !scaling) return undefined;
  return { words: pack(memory, levels, window, width), dtype: levels.dtype, scaling };
}

/** Weights are packed once, however many products use them. */
export function packWeights(memory: Memory, buffer: Buffer, given: Window, width: number): Packing {
  const window = { ...given, batch: given.batch.map((extent, axis) => (given.strides[axis] === 0 ? 1 : extent)) };
  const known = getOrInsert(memory.packings, buffer, () => new Map<string, Packing>());
  return getOrInsert(known, JSON.stringify([window, width]), () => {
    const encoded = buffer.encoded && packEncoded(memory, buffer.encoded, window, width);
    const panels = encoded ?? { words: pack(memory, buffer.constant as Tensor, window, width), dtype: buffer.dtype };
    return { window, width, panels };
  });
}
