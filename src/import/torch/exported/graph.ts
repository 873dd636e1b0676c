// Runs the nodes of an exported graph, and those of the graphs within it.

import { fail } from '../../../base/errors.ts';
import type { Argument, Graph, GraphNode } from '../../../codec/torch/program.ts';
import type { Builder } from '../../../ir/builder.ts';
import { registeredOperator } from '../../common/custom.ts';
import { Blocked } from '../../common/values.ts';
import { dispatch, edgesOf, qualified, requireOperator } from '../aten/dispatch.ts';
import type { Machine } from '../machine/control.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { type IValue, itemsOf, Tuple } from '../machine/values.ts';
import type { FreedSizes } from './freed-sizes.ts';
import { HIGHER_ORDER } from './higher-order.ts';
import { operatorNamed } from './names.ts';

/** The values of one run of a graph, by name. */
export class Scope {
  readonly machine: Machine;
  readonly b: Builder;
  readonly #graph: Graph;
  readonly #values = new Map<string, IValue>();
  readonly #freed: FreedSizes;

  constructor(machine: Machine, b: Builder, graph: Graph, freed: FreedSizes) {
    this.machine = machine;
    this.b = b;
    this.#graph = graph;
    this.#freed = freed;
  }

  get(argument: Argument): IValue {
    switch (argument.kind) {
      case 'literal':
        return argument.value;
      case 'list':
        return new Tuple(argument.items.map((item) => this.get(item)));
      case 'name': {
        const value = this.#values.get(argument.name);
        return value === undefined
          ? fail('invalid-model', `'${argument.name}' is used, and nothing before it makes it`)
          : value;
      }
      default:
        return fail(
          'unsupported',
          `an argument of the kind '${argument.kind === 'other' ? argument.tag : 'graph'}' is not supported here`,
        );
    }
  }

  set(target: Argument, value: IValue): void {
    if (target.kind === 'name') this.#values.set(target.name, value);
    if (target.kind !== 'list') return;
    const items = value instanceof Blocked ? target.items.map(() => value) : itemsOf(value);
    if (items.length < target.items.length)
      fail('ill-typed', `it gives ${items.length} results, and not ${target.items.length}`);
    for (const [i, item] of target.items.entries()) this.set(item, items[i]);
  }

  /** Runs a graph that a node has for an argument. */
  call(b: Builder, argument: Argument | undefined, args: readonly IValue[]): IValue[] {
    if (argument?.kind !== 'graph') return fail('invalid-model', 'a graph is missing');
    const { graph } = argument;
    const inner = new Scope(this.machine, b, graph, this.#freed);
    inner.set({ kind: 'list', items: graph.inputs }, new Tuple(args));
    for (const node of graph.nodes) inner.run(node);
    return graph.outputs.map((output) => inner.get(output));
  }

  run(node: GraphNode): void {
    const { session } = this.machine;
    const { outputs } = node;
    const name = operatorNamed(node.target);
    const higher = HIGHER_ORDER.get(name);
    const results: Argument =
      outputs.length === 1 && !(higher && outputs[0].kind !== 'list') ? outputs[0] : { kind: 'list', items: outputs };
    const build = () => {
      this.set(results, higher ? new Tuple(higher(this, node.args)) : this.#callOperator(name, node, results));
      for (const output of outputs) this.#settle(output);
      return true;
    };
    const edges = () =>
      edgesOf(node.args.flatMap((arg) => (arg.kind === 'name' ? (this.#values.get(arg.name) ?? []) : [])));
    const source = { name: node.module ? `${node.module}/${node.name}` : node.name, op: qualified(name) };
    if (!session.node(source, this.b, build, edges)) this.set(results, session.blocked);
  }

  #callOperator(name: string, node: GraphNode, results: Argument): IValue {
    if (!registeredOperator(this.machine.session.options, qualified(name))) requireOperator(name);
    const given = node.args.map((arg) => this.get(arg));
    const keywords = new Map([...node.keywords].map(([keyword, arg]) => [keyword, this.get(arg)]));
    // Python's own operators have no keywords, whatever an old file calls their arguments.
    const call = node.target.startsWith('torch.ops.')
      ? { args: given, keywords }
      : { args: [...given, ...keywords.values()], keywords: new Map() };
    const [first] = node.args;
    const declared = first?.kind === 'name' ? this.#graph.tensor(first.name)?.sizes : undefined;
    const result = dispatch(this.machine, this.b, {
      name,
      keywords: call.keywords,
      args: this.#freed.adjust(this.b, node.name, { name, ...call }, declared),
      assumesLongAxes: true,
      unpacked: results.kind === 'list' ? results.items.length : undefined,
    });
    return node.outputs.length === 0 ? new Tuple([]) : result;
  }

  /** Names a result, and holds it to what the file says. That shows where PyTorch did otherwise: under autocast, say. */
  #settle(output: Argument): void {
    if (output.kind !== 'name') return;
    const tensor = this.#values.get(output.name);
    const declared = this.#graph.tensor(output.name);
    if (!declared || !(tensor instanceof TorchTensor)) return;
    const [value] = partsOf(tensor.read(this.b));
    const { dtype, rank } = value;
    value.name ??= output.name;
    if (declared.isContiguous) tensor.contiguity ??= true;
    if (dtype !== declared.type.dtype || rank !== declared.sizes.length || tensor.isComplex !== declared.type.isComplex)
      fail(
        'unsupported',
        `PyTorch makes a ${declared.type.name} tensor of rank ${declared.sizes.length} here, which is not supported`,
      );
  }
}
