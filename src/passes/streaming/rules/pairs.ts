// Values with an entry for each pair of positions. None is built until a node sums over one of its time axes, since
// only then is it known which axis has the queries and which the keys, and how far the keys reach.
import { complete, getOrInsert, sameItems } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { carriedAxis, keepsElementOrder } from '../../axes.ts';
import { isSingle, takenOf } from '../../match.ts';
import { plainAxis, regroups, reshapedAxis } from '../axes.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Paired, Unstreamable } from '../flow.ts';

export type Role = 'query' | 'key';
/** One for each axis. */
export type Roles = readonly (Role | undefined)[];

/** Whether a node's last operand spells out the shape of its result. */
export const takesShape = ({ op }: Node<unknown>): boolean => op === ops.Expand || op === ops.ConstantOfShape;

/** A Slice that takes everything does so only once the length is known to be long. */
export const takesAll = (node: Node<unknown>): boolean =>
  node.op === ops.Slice &&
  sameItems(node.input(0).shape, node.output.shape) &&
  node.output.shape.every((_, axis) => takenOf(node, axis)?.step === 1);

/** The axis of the result on which the positions of an operand's axis lie. */
export function resultAxis(node: Node<unknown>, operand: number, axis: number): number | undefined {
  const before = node.input(operand).shape;
  const after = node.output.shape;
  if (node.op === ops.Softmax || takesAll(node)) return axis;
  if (node.op === ops.Expand) return axis + after.length - before.length;
  if (!regroups(node.op)) return carriedAxis(node, operand, axis);
  const traced = reshapedAxis(plainAxis(axis), before, after);
  return traced && after[traced.axis] === before[axis] && traced.outer === 1 && traced.inner === 1
    ? traced.axis
    : undefined;
}

export const timeAxesOf = (flow: Flow | undefined): readonly number[] =>
  flow?.kind === 'paired' ? flow.axes : flow?.kind === 'timed' ? [flow.axis] : [];

/** Where each time axis of the operands goes. */
const arrivals = (chunk: Chunk, node: Node<unknown>): (number | undefined)[] =>
  node.inputs.flatMap((operand, i) =>
    timeAxesOf(operand && chunk.flows.get(operand)).map((axis) => resultAxis(node, i, axis)),
  );

export const pairedOperand = (chunk: Chunk, node: Node<unknown>): Paired | undefined =>
  node.operands.map((operand) => chunk.flows.get(operand)).find((flow) => flow?.kind === 'paired');

/** The flows of a node that makes pairs or passes them on, or nothing where it does neither. */
export function streamPairs(chunk: Chunk, node: Node<unknown>): Flow[] | undefined {
  const arrived = arrivals(chunk, node);
  const spelt = takesShape(node)
    ? (node.output.tensor.shape ?? []).flatMap((extent, axis) => (chunk.growsWithTime(extent) ? axis : []))
    : [];
  const axes = complete([...new Set([...arrived, ...spelt])]);
  if (axes?.length !== 2) return undefined;
  const refusal =
    pairedOperand(chunk, node)?.refusal ?? new Unstreamable('it pairs each position of the sequence with every other');
  return node.outputs.map(() => ({ kind: 'paired', axes, refusal }));
}

/** A value of the whole-sequence graph, as one sum over keys reads it. */
export interface Term {
  readonly value: Value;
  readonly roles: Roles;
  /** Present where it is computed anew for the queries and keys in hand. Otherwise it comes from the stream. */
  readonly operands?: readonly (Term | undefined)[];
}

/** The operands whose elements a node reads. The others only spell out lengths. */
function dataOperands(node: Node<unknown>): readonly (Value | undefined)[] {
  if (node.op === ops.Range || node.op === ops.ConstantOfShape) return [];
  return node.op === ops.Expand || regroups(node.op) || takesAll(node) ? [node.input(0)] : node.inputs;
}

/** Gathers the terms behind a sum, each after those that it reads. */
export class Terms {
  readonly all: Term[] = [];
  readonly #chunk: Chunk;
  readonly #known = new Map<Value, Map<string, Term>>();
  readonly #positional = new Map<Value, boolean>();

  constructor(chunk: Chunk) {
    this.#chunk = chunk;
  }

  of(value: Value, roles: Roles): Term {
    return getOrInsert(
      getOrInsert(this.#known, value, () => new Map()),
      roles.join(),
      () => {
        const node = value.producer;
        const operands = node && this.#isRecomputed(value, roles) ? this.#operandsOf(node, roles) : undefined;
        this.all.push({ value, roles, operands });
        return this.all[this.all.length - 1];
      },
    );
  }

  #operandsOf(node: Node<unknown>, roles: Roles): (Term | undefined)[] {
    return dataOperands(node).map((operand, i) => {
      const roleOn = (extent: unknown, axis: number) =>
        extent === 1 ? undefined : roles[resultAxis(node, i, axis) ?? -1];
      return operand && this.of(operand, operand.shape.map(roleOn));
    });
  }

  #isRecomputed(value: Value, roles: Roles): boolean {
    const flow = this.#chunk.flows.get(value);
    if (flow?.kind !== 'timed') return flow?.kind === 'paired';
    if (roles[flow.axis] === undefined) cannotStream('it pairs the positions of the sequence in more than one way');
    if (roles.filter(Boolean).length > 1) return false;
    return this.#isPositional(value) || (roles[flow.axis] === 'key' && this.#repeatsHeads(value));
  }

  /** Where several heads share their keys, those are kept as they are before they are repeated. */
  #repeatsHeads(value: Value): boolean {
    const node = value.producer;
    if (!node || this.#chunk.flows.get(value)?.kind !== 'timed' || !this.#keepsPositions(node)) return false;
    if (node.op === ops.Expand) return dim.product(value.shape) !== dim.product(node.input(0).shape);
    const isScaling = node.op === ops.Mul && node.operands.some(isSingle);
    const isView = node.op === ops.Transpose || keepsElementOrder(node.op);
    return (isView || isScaling) && node.operands.some((operand) => this.#repeatsHeads(operand));
  }

  #keepsPositions(node: Node<unknown>): boolean {
    const isPlain = (flow?: Flow) => flow?.kind !== 'timed' || (flow.outer === 1 && flow.inner === 1);
    const flows = node.operands.map((operand) => this.#chunk.flows.get(operand));
    return node.op !== ops.Softmax && flows.every(isPlain) && !arrivals(this.#chunk, node).includes(undefined);
  }

  /** Whether each element follows from its own position alone. */
  #isPositional(value: Value): boolean {
    const node = value.producer;
    if (this.#chunk.flows.get(value)?.kind !== 'timed') return this.#chunk.flows.get(value)?.kind !== 'paired';
    return getOrInsert(
      this.#positional,
      value,
      () =>
        node !== undefined &&
        this.#keepsPositions(node) &&
        dataOperands(node).every((operand) => !operand || this.#isPositional(operand)),
    );
  }
}
