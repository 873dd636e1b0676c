// The rewrite types a graph for a long sequence of whole steps. This keeps its types for a sequence of any length,
// to tell where a shorter one, or one that ends within a step, is treated otherwise.
import { getOrInsert } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Attrs } from '../../ir/attrs.ts';
import { cloneRegion } from '../../ir/edit.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { inferTypes } from '../../ir/infer.ts';
import type { Guard } from '../../ir/op.ts';
import { evaluatePartially } from '../../ir/partial.ts';
import { dimsIn, type Shape, shapeOf, type TensorType, type Type, tensorType } from '../../ir/types.ts';
import type { TimeAxes } from './time-axis.ts';

function fails({ relation, left, right }: Guard): boolean {
  if (relation === 'atMost') return dim.atMost(left, right) === false;
  return dim.equal(left, right) === false && (relation === 'equal' || dim.equal(left, 1) === false);
}

export class AnyLength {
  /** That of the inputs' time axes: a symbol, unless the model fixes it. */
  readonly length: Dim;
  /** Only those that differ from the graph's own. */
  readonly #types = new Map<Value, Type>();
  readonly #attrs = new Map<Node<unknown>, Attrs>();
  readonly #guards: Guard[] = [];

  /** Call it before anything specialises the nodes' attributes to whole steps. */
  constructor(graph: Region, axes: TimeAxes, shortest: number, fixedLength: number | undefined) {
    this.length = fixedLength ?? dim.fresh({ min: shortest });
    if (fixedLength !== undefined) return;
    for (const [input, axis] of axes) {
      const param = graph.params[input];
      this.#types.set(param, tensorType(param.dtype, param.shape.with(axis, this.length)));
    }
    for (const node of graph.nodes()) this.follow(node);
  }

  /** Types a node, unless that has been done. */
  follow(node: Node): void {
    if (this.#attrs.has(node) || !node.operands.some((operand) => this.#types.has(operand))) return;
    const inputs = node.inputs.map((input) => input && (this.#types.get(input) ?? input.type));
    const regions = node.regions.map(cloneRegion);
    const { types, attrs, guards } = inferTypes({ op: node.op, attrs: node.attrs, regions, symbols: [] }, inputs);
    const results = regions.length > 0 ? types : evaluatePartially(node.op, inputs, attrs, types);
    for (const [i, output] of node.outputs.entries()) this.#types.set(output, results[i]);
    this.#attrs.set(node, attrs);
    this.#guards.push(...guards.filter(({ left, right }) => this.#varies(left) || this.#varies(right)));
  }

  typeOf(value: Value): TensorType {
    const type = this.#types.get(value);
    return type?.kind === 'tensor' ? type : value.tensor;
  }

  shapeOf(value: Value): Shape {
    return shapeOf(this.typeOf(value));
  }

  attrsOf<A>(node: Node<A>): A {
    return (this.#attrs.get(node) as A | undefined) ?? node.attrs;
  }

  /** For a value whose elements are known for a long sequence: whether another length may give others. */
  dependsOnLength(value: Value): boolean {
    const type = this.typeOf(value);
    return !type.constant && (dimsIn(type)?.some(this.#varies) ?? true);
  }

  at(extent: Dim, length: number): Dim {
    return dim.substitute(extent, (symbol) => (symbol === this.length ? length : undefined));
  }

  /** Whether the model takes a sequence of this length, as far as its sizes tell. */
  accepts(length: number): boolean {
    if (typeof this.length === 'number') return length === this.length;
    if (dim.provedLess(length, this.length)) return false;
    // Every length fits an empty batch.
    const others = new Map<Dim, Dim>([[this.length, length]]);
    const at = (extent: Dim) =>
      dim.substitute(extent, (symbol) => getOrInsert(others, symbol, () => dim.fresh({ min: 1 })));
    return !this.#guards.some((guard) => fails({ ...guard, left: at(guard.left), right: at(guard.right) }));
  }

  #varies = (extent: Dim): boolean => dim.dependsOn(extent, this.length);
}
