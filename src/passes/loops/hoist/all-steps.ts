// Works out, before a Scan, what values of its body that need no state are at all of its steps.
import { complete, getOrInsert } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { filled, moveAxis, reshape, type Size, sizeOf, sizesOf, times, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { shapeBefore } from '../lists/sizes.ts';
import { bound, type ScanLoop, stepsOf } from '../loop.ts';
import { batchingOf } from './batching.ts';

/** One that is `stepped` has the steps as its first axis. Any other is the same at every step. */
interface Outside {
  readonly value: Value;
  readonly stepped: boolean;
}

export const drawsUniformly = ({ op }: Node): boolean => op === ops.RandomUniform || op === ops.RandomUniformLike;

export class AllSteps {
  readonly #b: Builder;
  readonly #loop: ScanLoop;
  readonly #known = new Map<Value, Outside>();

  constructor(b: Builder, loop: ScanLoop) {
    this.#b = b;
    this.#loop = loop;
    for (const [param, value] of bound(loop.invariants)) this.#known.set(param, { value, stepped: false });
    for (const [param, value] of bound(loop.sliced)) this.#known.set(param, { value, stepped: true });
  }

  /** With the steps as its first axis, or nothing where a node cannot be done for all steps at once. */
  of(target: Value): Value | undefined {
    const needed = new Set([target]);
    const nodes = new Set<Node | undefined>();
    for (const value of needed) {
      if (this.#known.has(value) || !value.producer) continue;
      nodes.add(value.producer);
      if (!drawsUniformly(value.producer)) for (const operand of value.producer.operands) needed.add(operand);
    }
    for (const node of this.#loop.body.nodes()) {
      if (!nodes.has(node)) continue;
      const results = this.#run(node);
      if (!results) return undefined;
      for (const [i, output] of node.outputs.entries()) getOrInsert(this.#known, output, () => results[i]);
    }
    const found = this.#known.get(target);
    return found && this.#repeated(found);
  }

  #count = (): Size => sizeOf(this.#b, this.#loop.sliced[0].operand, 0);

  #repeated({ value, stepped }: Outside): Value {
    const b = this.#b;
    return stepped ? value : b.op(ops.Expand, [value, vectorOf(b, [this.#count(), ...sizesOf(b, value)])]);
  }

  #run(node: Node): Outside[] | undefined {
    const b = this.#b;
    const marked = (values: readonly Value[] | undefined, stepped: boolean) =>
      values?.map((value) => ({ value, stepped }));
    if (drawsUniformly(node)) return marked(this.#drawn(node), true);
    const operands = complete(node.operands.map((operand) => this.#known.get(operand)));
    if (!operands || node.op.impure || node.regions.length > 0) return undefined;
    const inputs = node.inputs.map((input) => input && this.#known.get(input)?.value);
    if (!operands.some(({ stepped }) => stepped)) return marked(b.copy(node, inputs), false);
    if (node.is(ops.Shape)) {
      const sizes = sizesOf(b, operands[0].value).slice(1);
      return marked([vectorOf(b, sizes.slice(node.attrs.start, node.attrs.end))], false);
    }
    if (ops.isRecurrent(node)) return marked(this.#inOneBatch(node), true);
    return marked(batchingOf(node, (operand) => this.#known.get(operand)?.stepped === true)?.(b, inputs), true);
  }

  #drawn({ output, attrs }: Node): Value[] | undefined {
    const b = this.#b;
    const { body } = this.#loop;
    const steps = stepsOf(this.#loop);
    const shape = body.owner && steps !== undefined ? shapeBefore(b, body.owner, [steps, ...output.shape]) : undefined;
    const { low, high, seed } = attrs as { low: number; high: number; seed?: number };
    return shape && [b.op(ops.RandomUniformLike, [filled(b, output.dtype, shape)], { low, high, seed })];
  }

  /** A recurrence treats its rows alike, so those of all the steps make one batch. */
  #inOneBatch(node: ops.RecurrentNode): Value[] | undefined {
    const b = this.#b;
    const { x, lengths, initial } = ops.recurrentOperands(node);
    const known = (value: Value) => this.#known.get(value) as Outside;
    const perRow = [x, lengths, ...initial];
    if (node.operands.some((operand) => known(operand).stepped && !perRow.includes(operand))) return undefined;
    const rows = [this.#count(), sizeOf(b, this.#repeated(known(x)), 2)];
    const merged = (value: Value, axis: number) => {
      const all = moveAxis(b, this.#repeated(known(value)), 0, axis);
      return reshape(b, all, sizesOf(b, all).toSpliced(axis, 2, times(b, rows[0], rows[1])));
    };
    const changes = {
      x: merged(x, 1),
      lengths: lengths && merged(lengths, 0),
      initial: initial.map((state) => state && merged(state, 1)),
    };
    const inputs = ops.recurrentInputs(node, changes).map((input) => input && (this.#known.get(input)?.value ?? input));
    return b.copy(node, inputs).map((result) => {
      const axis = result.rank - 2;
      return moveAxis(b, reshape(b, result, sizesOf(b, result).toSpliced(axis, 1, ...rows)), axis, 0);
    });
  }
}
