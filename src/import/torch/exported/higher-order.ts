// The operators of an exported program that take graphs.
import { fail } from '../../../base/errors.ts';
import type { Argument } from '../../../codec/torch/program.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { branch, loop, type Machine } from '../machine/control.ts';
import { usable } from '../machine/heap.ts';
import { TorchTensor } from '../machine/tensor.ts';
import { describe, type IValue, itemsOf, Tuple } from '../machine/values.ts';

/** What they need of the graph that holds them. */
interface Caller {
  readonly machine: Machine;
  readonly b: Builder;
  get(argument: Argument): IValue;
  call(b: Builder, graph: Argument | undefined, args: readonly IValue[]): IValue[];
}

type HigherOrder = (caller: Caller, args: readonly (Argument | undefined)[]) => readonly IValue[];

const evaluated = (caller: Caller, argument: Argument | undefined): IValue =>
  caller.get(argument ?? fail('invalid-model', 'an argument is missing'));

const listOf = (caller: Caller, argument: Argument | undefined) => itemsOf(evaluated(caller, argument));

const cond: HigherOrder = (caller, [test, ...rest]) => {
  const { heap } = caller.machine;
  const operands = listOf(caller, rest[2]);
  const result = heap.cell<IValue>('the result of cond', null);
  const side = (graph?: Argument) => (b: Builder) => heap.set(result, new Tuple(caller.call(b, graph, operands)));
  branch(caller.machine, caller.b, evaluated(caller, test), side(rest[0]), side(rest[1]));
  return itemsOf(usable(result.content));
};

const whileLoop: HigherOrder = (caller, [test, body, initial, extra]) => {
  const { heap } = caller.machine;
  const state = heap.cell<IValue>('the state of while_loop', evaluated(caller, initial));
  const operands = () => [...itemsOf(usable(state.content)), ...listOf(caller, extra)];
  loop(caller.machine, caller.b, {
    test: (b) => caller.call(b, test, operands())[0],
    step: (b) => heap.set(state, new Tuple(caller.call(b, body, operands()))),
  });
  return itemsOf(usable(state.content));
};

/** PyTorch lets the body write to nothing outside it. */
function scan(
  caller: Caller,
  body: Argument | undefined,
  initial: readonly IValue[],
  xs: readonly IValue[],
  extra: readonly IValue[],
) {
  const { heap } = caller.machine;
  const read = (b: Builder, tensors: readonly IValue[]) =>
    tensors.map(usable).map((x) => {
      const data = x instanceof TorchTensor && x.read(b);
      return data instanceof Value ? data : fail('unsupported', `a scan over a ${describe(x)} is not supported`);
    });
  const wrap = (b: Builder, values: readonly Value[]) => values.map((value) => TorchTensor.of(b, heap, value));
  const operands = { state: read(caller.b, initial), sliced: read(caller.b, xs) };
  const { state, collected } = ops.buildScan(caller.b, operands, (b, carried, slices) => {
    const args = [...wrap(b, [...carried, ...slices]), ...extra];
    const { result, writes } = heap.isolate(() => read(b, caller.call(b, body, args)));
    if (writes.size > 0) fail('unsupported', 'a scan that writes to its operands is not supported');
    return { state: result.slice(0, carried.length), collected: result.slice(carried.length) };
  });
  return wrap(caller.b, [...state, ...collected]);
}

/** It only sets a mode around its graph, which follows so many settings. */
const wrapper =
  (settings: number): HigherOrder =>
  (caller, args) =>
    caller.call(
      caller.b,
      args[settings],
      args.slice(settings + 1).map((argument) => evaluated(caller, argument)),
    );

const autocast: HigherOrder = (caller, args) =>
  evaluated(caller, args[2]) === false
    ? wrapper(4)(caller, args)
    : fail('unsupported', 'autocast is not supported', { hint: 'Export the model outside torch.autocast.' });

const OPERATORS: Readonly<Record<string, HigherOrder>> = {
  cond,
  while_loop: whileLoop,
  scan: (caller, [body, initial, xs, extra]) =>
    scan(caller, body, listOf(caller, initial), listOf(caller, xs), listOf(caller, extra)),
  map_impl: (caller, [body, xs, extra]) => scan(caller, body, [], listOf(caller, xs), listOf(caller, extra)),
  wrap_with_set_grad_enabled: wrapper(1),
  wrap_with_autocast: autocast,
};

export const HIGHER_ORDER: ReadonlyMap<string, HigherOrder> = new Map(
  Object.entries(OPERATORS).map(([name, operator]) => [`higher_order::${name}`, operator]),
);
