// Our Scan steps along the first axis. ONNX's takes an axis and a direction for each tensor, which save nodes:
//
//   Transpose(x, perm=[1, 0, 2]) → reversing Slice → Scan    is    Scan(x, scan_input_axes=[1], scan_input_directions=[1])

import { invertPermutation, range, sameItems } from '../../base/arrays.ts';
import { type Node, producerOf, type Region, soleUser, type Value } from '../../ir/graph.ts';
import { numberIn, numbersIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

/** A tensor that ONNX's Scan slices or stacks, with the nodes beside our Scan that its axis and direction replace. */
export interface ScannedTensor {
  readonly value: Value;
  readonly axis: number;
  readonly reversed: boolean;
  readonly absorbed: readonly Node<unknown>[];
}

/** The axis that a permutation brings to the front, if it does nothing else. */
const frontedAxis = (perm: readonly number[] | undefined): number | undefined =>
  perm && sameItems(perm.slice(1), range(perm.length).toSpliced(perm[0], 1)) ? perm[0] : undefined;

function reversesSteps(node: Node | undefined): node is Node {
  if (node?.op !== ops.Slice) return false;
  const [start, end, axis = 0, step] = node.inputs.slice(1).map((bound) => bound && (numberIn(bound.tensor) ?? NaN));
  const isSingle = numbersIn(node.input(1).tensor)?.length === 1;
  return isSingle && start === -1 && axis === 0 && step === -1 && end !== undefined && end <= -(2 ** 31);
}

const alongFirstAxis = (value: Value): ScannedTensor => ({ value, axis: 0, reversed: false, absorbed: [] });

function scanInput(scan: ops.ScanNode, operand: Value): ScannedTensor {
  // An operand that the Scan takes in another role too has to be made anyway.
  const isPrivate = (value: Value) => soleUser(value)?.inputs.filter((input) => input === value).length === 1;
  let scanned = alongFirstAxis(operand);
  if (soleUser(operand) !== scan || !isPrivate(operand)) return scanned;
  const reversal = operand.producer;
  if (reversesSteps(reversal)) scanned = { value: reversal.input(0), axis: 0, reversed: true, absorbed: [reversal] };
  const transpose = producerOf(scanned.value, ops.Transpose);
  const axis = frontedAxis(transpose?.attrs.perm);
  if (!transpose || axis === undefined || !isPrivate(scanned.value)) return scanned;
  return { ...scanned, value: transpose.input(0), axis, absorbed: [...scanned.absorbed, transpose] };
}

function scanOutput(output: Value): ScannedTensor {
  let scanned = alongFirstAxis(output);
  const reversal = soleUser(output);
  if (reversesSteps(reversal)) scanned = { value: reversal.output, axis: 0, reversed: true, absorbed: [reversal] };
  const transpose = soleUser(scanned.value);
  if (!transpose?.is(ops.Transpose) || !transpose.attrs.perm) return scanned;
  const axis = frontedAxis(invertPermutation(transpose.attrs.perm));
  if (axis === undefined) return scanned;
  return { ...scanned, value: transpose.output, axis, absorbed: [...scanned.absorbed, transpose] };
}

export interface ScanAxes {
  readonly inputs: readonly ScannedTensor[];
  readonly outputs: readonly ScannedTensor[];
}

/** The axes of each Scan of a region, and the Transposes and reversals that they absorb. */
export function planScanAxes(region: Region, opset: number) {
  const scans = new Map<Node<unknown>, ScanAxes>();
  const absorbed = new Set<Node<unknown>>();
  // A node between two Scans can go into only one of them.
  const claim = (scanned: ScannedTensor, value: Value) => {
    if (scanned.absorbed.some((node) => absorbed.has(node))) return alongFirstAxis(value);
    for (const node of scanned.absorbed) absorbed.add(node);
    return scanned;
  };
  for (const node of region.nodes()) {
    // The attributes came with opset 9.
    if (opset < 9 || !node.is(ops.Scan)) continue;
    const { sliced, collected } = ops.scanParts(node);
    scans.set(node, {
      inputs: sliced.map(({ operand }) => claim(scanInput(node, operand), operand)),
      outputs: collected.map(({ output }) => claim(scanOutput(output), output)),
    });
  }
  return { scans, absorbed };
}
