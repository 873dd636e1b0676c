// Rounding for a runtime in which an operator takes and gives integers of one width, as TFLite's do. Integers start at
// the layers, and go on through every operator that has such a kernel. A recurrent cell works in 16 bits.
import { complete } from '../../base/arrays.ts';
import { reachable } from '../../base/traversal.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import type { AnyOp } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { perTensor, type Quantization } from '../../ops/quantized/index.ts';
import { loopOf } from '../loops/loop.ts';
import { uniformValue } from '../match.ts';
import { pickedFrom } from '../picks.ts';
import { clampedResult, isClamp, type Layer, resultOf } from './layers.ts';
import type { Range } from './levels.ts';
import { covering, fixed, type Plan, type RangeOf } from './plan.ts';
import { cycleOf, isCell, isLoop, isReal, statesIn } from './states.ts';

type Width = 'int8' | 'int16';

/** Their results have any scale, and a clamp after them is free. */
const CLAMPING: readonly AnyOp[] = [ops.Add, ops.Sub, ops.Mul];
const OTHERS: readonly AnyOp[] = [
  ...[ops.MatMul, ops.LeakyRelu, ops.PRelu, ops.HardSwish],
  ...[ops.ReduceMean, ops.GlobalAveragePool],
];

const FRACTION = perTensor('int16', 2 ** -15);
const PROBABILITY = { int8: perTensor('int8', 2 ** -8, -128), int16: FRACTION };

/** Their kernels fix what their results stand for. */
const FIXED_RESULTS = new Map<AnyOp, Partial<Record<Width, Quantization>>>([
  [ops.Sigmoid, PROBABILITY],
  [ops.Softmax, PROBABILITY],
  [ops.Tanh, { int8: perTensor('int8', 2 ** -7), int16: FRACTION }],
  [ops.LogSoftmax, { int8: perTensor('int8', 2 ** -4, 127) }],
]);

/** Parts that differ by more than this, such as boxes and their scores, would leave the smaller too few levels. */
const MAX_DISPARITY = 16;

const widthOf = ([low, high]: Range): number => Math.max(high, 0) - Math.min(low, 0);

const unionOf = (ranges: readonly Range[]): Range => [
  Math.min(...ranges.map(([low]) => low)),
  Math.max(...ranges.map(([, high]) => high)),
];

/** The operands whose stored integers a node only picks from or averages, so that all share its result's scale. */
function sharingScale(node: Node): Value[] | undefined {
  if (node.op === ops.AveragePool || node.op === ops.Pad) return [node.input(0)];
  return node.op === ops.Where ? node.operands.slice(1) : pickedFrom(node);
}

/** Those of a state's cycle, and all that leads to them from the layers before. */
function cellNodes(model: Model, cycles: readonly Node[][], layers: ReadonlyMap<Node, Layer>): Set<Node> {
  const slices = model.graph.allNodes().flatMap((node) => (isLoop(node) ? loopOf(node).sliced : []));
  const outside = new Map(slices.map(({ param, operand }) => [param, operand]));
  const sources = (node: Node) =>
    layers.has(node) || node.regions.length > 0
      ? []
      : node.operands.filter(isReal).flatMap((operand) => (outside.get(operand) ?? operand).producer ?? []);
  return reachable(cycles.filter(isCell).flat(), sources);
}

class IntegerPlanner {
  readonly #plan: Plan;
  readonly #layers: ReadonlyMap<Node, Layer>;
  readonly #rangeOf: RangeOf;
  readonly #cells: ReadonlySet<Node>;
  /** Running sums, which stay in floats, and the nodes that an earlier one's kernel does the work of. */
  readonly #passedOver: Set<Node>;

  constructor(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf) {
    this.#plan = plan;
    this.#layers = new Map(layers.filter(({ kind }) => kind === 'product').map((layer) => [layer.node, layer]));
    this.#rangeOf = rangeOf;
    const cycles = statesIn(model).map((state) => cycleOf(state));
    this.#cells = cellNodes(model, cycles, this.#layers);
    this.#passedOver = new Set(cycles.filter((cycle) => !isCell(cycle)).flat());
  }

  visit(nodes: readonly Node[]): void {
    for (const node of nodes) {
      if (isLoop(node)) this.#loop(node);
      else if (node.regions.length > 0) for (const region of node.regions) this.visit(region.nodes());
      else if (!this.#passedOver.has(node) && node.outputs.length > 0 && isReal(node.output)) this.#node(node);
    }
  }

  #node(node: Node): void {
    const layer = this.#layers.get(node);
    const width = this.#cells.has(node) ? 'int16' : 'int8';
    if (layer) return this.#compute(node, layer, width, [node.input(0)], resultOf(layer));
    const served = node.operands.map((operand) => this.#plan.roundingOf(operand)?.layer).find(Boolean);
    if (!served || (width === 'int8' && this.#isMasked(node))) return undefined;
    const shared = sharingScale(node);
    if (shared) return this.#share(node, served, width, shared);
    const operands = isClamp(node) ? [node.input(0)] : node.operands.filter(isReal);
    if (CLAMPING.includes(node.op)) return this.#compute(node, served, width, operands, clampedResult(node));
    // A product of two activations is integer too. One with weights that is no layer has been kept in floats.
    if (node.op === ops.MatMul && !operands.every((operand) => this.#plan.roundingOf(operand))) return undefined;
    const hasKernel = isClamp(node) || OTHERS.includes(node.op) || FIXED_RESULTS.get(node.op)?.[width];
    return hasKernel ? this.#compute(node, served, width, operands, node.output) : undefined;
  }

  #rangesOf(values: readonly Value[], width: Width): readonly Range[] | undefined {
    return complete(values.map((value) => this.#rangeOf(value, width)));
  }

  /** Whether a sum has a term from outside the integers that dwarfs those within them, as an attention mask does. */
  #isMasked({ op, operands }: Node): boolean {
    const ranges = op === ops.Add || op === ops.Sub ? this.#rangesOf(operands, 'int8') : undefined;
    const widths = ranges?.map(widthOf) ?? [];
    return widths.some((own, i) => !this.#plan.roundingOf(operands[i]) && own > MAX_DISPARITY * widths[1 - i]);
  }

  /** Gives a node these operands as integers, each by `how` for it. */
  #take(node: Node, layer: Layer, operands: readonly Value[], how: (i: number) => Quantization): void {
    for (const [position, operand] of node.inputs.entries()) {
      const i = operand ? operands.indexOf(operand) : -1;
      if (i < 0) continue;
      this.#plan.roundOperand({ node, position }, fixed(layer, how(i)));
    }
  }

  #compute(node: Node, layer: Layer, width: Width, operands: readonly Value[], result: Value): void {
    const ranges = this.#rangesOf([...operands, result], width);
    if (!ranges) return;
    this.#take(node, layer, operands, (i) => {
      const given = this.#plan.roundingOf(operands[i])?.how;
      return given?.dtype === width ? given : covering(width, ranges[i]);
    });
    const how = FIXED_RESULTS.get(node.op)?.[width] ?? covering(width, ranges[operands.length]);
    this.#plan.roundValue(result, fixed(layer, how));
    for (let made = result.producer; made && made !== node; ) {
      this.#passedOver.add(made);
      made = made.operands.find(({ constant }) => !constant)?.producer;
    }
  }

  #share(node: Node, layer: Layer, width: Width, operands: readonly Value[]): void {
    const padding = node.op === ops.Pad ? node.inputs[2] : undefined;
    if (padding && uniformValue(padding) !== 0) return;
    const ranges = this.#rangesOf(operands, width);
    if (!ranges) return;
    const widths = ranges.map(widthOf).filter(Boolean);
    if (width === 'int8' && Math.max(...widths) > MAX_DISPARITY * Math.min(...widths)) return;
    const given = operands.length === 1 ? this.#plan.roundingOf(operands[0])?.how : undefined;
    const how = given ?? covering(width, unionOf(ranges));
    this.#take(node, layer, operands, () => how);
    for (const output of node.outputs.filter(isReal)) this.#plan.roundValue(output, fixed(layer, how));
  }

  /** Integers enter and leave a loop with one scale on both sides. */
  #loop(node: Node): void {
    const { body, state, sliced, collected } = loopOf(node);
    const plan = this.#plan;
    const pass = (from: Value, to: Value) => {
      const rounding = plan.roundingOf(from);
      if (rounding) plan.roundValue(to, rounding);
    };
    for (const { operand, param } of sliced) pass(operand, param);
    const layer = body
      .allNodes()
      .map((inner) => this.#layers.get(inner))
      .find(Boolean);
    for (const slot of state) {
      const { param, result, output } = slot;
      const ranges = isReal(param) && isCell(cycleOf(slot)) && this.#rangesOf([param, result], 'int16');
      if (!layer || !ranges) continue;
      const rounding = fixed(layer, covering('int16', unionOf(ranges)));
      for (const value of [param, output]) plan.roundValue(value, rounding);
      this.#take(body.end, layer, [result], () => rounding.how);
      // These kernels can give the state's own scale. Any other's result is requantised.
      if (result.producer && CLAMPING.includes(result.producer.op)) plan.roundValue(result, rounding);
    }
    this.visit(body.nodes());
    for (const { result, output } of collected) {
      const how = plan.quantizationAt({ node: body.end, position: body.end.inputs.indexOf(result) });
      if (layer && how) plan.roundValue(output, fixed(layer, how));
    }
  }
}

export function planIntegerOnly(plan: Plan, model: Model, layers: readonly Layer[], rangeOf: RangeOf): void {
  new IntegerPlanner(plan, model, layers, rangeOf).visit(model.graph.nodes());
}
