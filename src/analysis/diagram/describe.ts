// From the graph to the items of a diagram.
import { getOrInsert, groupBy } from '../../base/arrays.ts';
import type { SourceNode } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { obstaclesAt, Unread, unfinishedBodiesOf } from '../../import/common/unread.ts';
import type { AttrValue } from '../../ir/attrs.ts';
import { Constant } from '../../ir/builtins.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import { type Model, namerFor } from '../../ir/model.ts';
import { operandSpec } from '../../ir/op.ts';
import { formatType, type Type } from '../../ir/types.ts';
import { Foreign } from '../../ops/contrib/foreign.ts';
import { If, Scan, While } from '../../ops/control/control.ts';
import { type Family, type Graph, type Item, type Operand, type Result, sourceKey } from './diagram.ts';
import { formatScalar, summarize } from './weights.ts';

/** An obstacle, in words. */
export interface ObstacleText {
  readonly text: string;
  readonly node?: SourceNode;
}

const FAMILIES: readonly (readonly [Family, RegExp])[] = [
  ['recurrent', /^(LSTM|GRU|RNN)$/],
  ['layer', /^(QLinear|Deform)?Conv|MatMul|^(Gemm|Einsum|Attention)$/],
  ['normalization', /Normalization|^LRN$/],
  ['reduction', /Pool|^Reduce|^Arg|^TopK$/],
  ['activation', /[Ee]lu$|Sigmoid|Swish|^(Log)?Soft|^(Tanh|Mish|Clip)$/],
  ['shape', /^(Shape|Size|Cast|Range|Pad|Split|Transpose|ConstantOfShape)$|^(List|Sequence|Gather|Scatter)/],
];

const LINES_SHOWN = 3;
/** A constant that is longer than this as text is shown on a box by its shape. */
const LONGEST_INLINE = 18;

function familyOf({ op, regions }: Node): Family {
  if (regions.length > 0) return 'control';
  if (op === Unread) return 'unread';
  return FAMILIES.find(([, names]) => names.test(op.name))?.[0] ?? (op.moves ? 'shape' : 'other');
}

function titleOf(node: Node): string {
  if (node.op === Unread) return node.sources[0]?.op ?? Unread.name;
  return node.op === Foreign ? String(node.attrs.label) : node.op.name;
}

function labelOf(type: Type, nameOf?: dim.SymbolNamer): string {
  if (type.kind !== 'tensor') return type.kind;
  const sizes = type.shape?.map((extent) => dim.format(extent, nameOf).replaceAll(' ', ''));
  if (!sizes) return '?';
  // A size that is a long formula would crowd out the others. The type has it in full.
  const brief = sizes.map((size) =>
    /[(]/.test(size) ? 'ƒ' : /[-+]/.test(size) && sizes.length > 1 ? `(${size})` : size,
  );
  return brief.join('×').replace(/(?<=\?\d*)\d/g, (digit) => '₀₁₂₃₄₅₆₇₈₉'[Number(digit)]) || 'scalar';
}

function formatAttribute(value: AttrValue): string {
  if (value instanceof Tensor) return summarize(value).preview;
  if (Array.isArray(value)) return `[${value.map(formatScalar).join(', ')}]`;
  return typeof value === 'number' ? formatScalar(value) : String(value);
}

/** Names things that come in runs: `state 0`, `state 1`, `slice`. The last run takes all that are left. */
function roleAt(position: number, runs: readonly (readonly [name: string, count: number])[]): string {
  const [[name, count], ...rest] = runs;
  if (position >= count && rest.length > 0) return roleAt(position - count, rest);
  return count === 1 ? name : `${name} ${position}`;
}

/** What the parameters and the results of a node's regions are to it. */
function rolesIn(owner: Node): Record<'params' | 'results', Parameters<typeof roleAt>[1]> {
  const captured = ['captured', Infinity] as const;
  const collected = ['collect', Infinity] as const;
  if (owner.is(Scan)) {
    const { states, sliced } = owner.attrs;
    return { params: [['state', states], ['slice', sliced], captured], results: [['next state', states], collected] };
  }
  if (owner.is(While)) {
    const { states } = owner.attrs;
    return {
      params: [['iteration', 1], ['state', states], captured],
      results: [['continue', 1], ['next state', states], collected],
    };
  }
  if (owner.is(Unread)) return { params: [['input', Infinity]], results: [] };
  return { params: [captured], results: [['result', Infinity]] };
}

function roleOf(node: Node, position: number): string {
  const spec = operandSpec(node.op, position);
  if (spec && !spec.variadic) return spec.name;
  const [region] = node.regions;
  // The last operands are the region's last parameters.
  return region ? roleAt(position - node.inputs.length + region.params.length, rolesIn(node).params) : `#${position}`;
}

/** A weight keeps its elements as it enters a region. */
const weightsOf = ({ producer, constant }: Value): Tensor | undefined =>
  !producer || producer.is(Constant) ? constant : undefined;

function linesOf({ role, weights }: Operand, { type }: Value): string[] {
  if (!weights) return [];
  return [`${role} ${weights.preview.length <= LONGEST_INLINE ? `= ${weights.preview}` : labelOf(type)}`];
}

const summaries = new WeakMap<Tensor, ReturnType<typeof summarize>>();

type Label = Pick<Item, 'title' | 'subtitle'>;

class Describer {
  nodes = 0;
  #nextId = 0;
  readonly #top: Region;
  readonly #nameOf: dim.SymbolNamer;
  readonly #makers = new Map<Value, Operand['from']>();
  readonly #texts: ReadonlyMap<string | undefined, readonly ObstacleText[]>;

  constructor(model: Model, texts: readonly ObstacleText[]) {
    this.#top = model.graph;
    this.#nameOf = namerFor(model);
    this.#texts = groupBy(texts, ({ node }) => node && sourceKey(node));
  }

  region(region: Region, param: (i: number) => Label, result: (i: number) => Label): Item[] {
    const isShown = (value: Value) => region === this.#top || (value.users.size > 0 && !weightsOf(value));
    return [
      ...region.params.flatMap((value, i) => (isShown(value) ? [this.#item(param(i), [value])] : [])),
      ...region.nodes().flatMap((node) => (node.is(Constant) ? [] : [this.#node(node)])),
      ...region.results.map((value, i) => {
        const operand = this.#operand('value', value);
        return { ...this.#item(result(i), []), operands: [operand], lines: linesOf(operand, value) };
      }),
    ];
  }

  #item(label: Label, results: readonly Value[]): Item {
    const id = this.#nextId++;
    for (const [i, value] of results.entries()) this.#makers.set(value, [id, i]);
    const nothing = { lines: [], attributes: [], operands: [], sources: [], obstacles: [], blocks: [] };
    const resultOf = ({ name, type }: Value): Result => ({
      name,
      type: formatType(type, this.#nameOf),
      label: labelOf(type, this.#nameOf),
    });
    return { id, family: 'port', ...label, ...nothing, results: results.map(resultOf) };
  }

  #operand(role: string, value: Value): Operand {
    const tensor = this.#makers.has(value) ? undefined : weightsOf(value);
    if (!tensor) return { role, from: this.#makers.get(value) };
    const summary = getOrInsert(summaries, tensor, () => summarize(tensor));
    return { role, weights: { name: value.name, type: formatType(value.type), ...summary } };
  }

  #node(node: Node): Item {
    this.nodes++;
    const operands: Operand[] = [];
    const lines: string[] = [];
    for (const [i, value] of node.inputs.entries()) {
      if (!value) continue;
      const operand = this.#operand(roleOf(node, i), value);
      operands.push(operand);
      lines.push(...linesOf(operand, value));
    }
    const bodies = unfinishedBodiesOf(node);
    // An unread node answers for those inside it, unless it can show them.
    const inside = bodies.length > 0 ? [] : obstaclesAt(node).flatMap((obstacle) => obstacle.node ?? []);
    const places = [...node.sources, ...inside];
    const texts = places.flatMap((source) => this.#texts.get(sourceKey(source)) ?? []);
    return {
      ...this.#item({ title: titleOf(node), subtitle: node.sources[0]?.name ?? '' }, node.outputs),
      family: familyOf(node),
      lines:
        lines.length > LINES_SHOWN
          ? [...lines.slice(0, LINES_SHOWN - 1), `and ${lines.length - LINES_SHOWN + 1} more`]
          : lines,
      attributes: Object.entries(node.attrs).flatMap(([name, value]) =>
        value === undefined || node.op.attrs[name].kind === 'opaque' ? [] : [[name, formatAttribute(value)] as const],
      ),
      operands,
      sources: node.sources.map(({ name, op }) => ({ name, op })),
      obstacles: [...new Set(texts.map(({ text }) => text))],
      blocks: [...node.regions, ...bodies].map((region, index) => {
        const { params, results } = rolesIn(node);
        const items = this.region(
          region,
          (i) => ({ title: roleAt(i, params), subtitle: '' }),
          (i) => ({ title: roleAt(i, results), subtitle: '' }),
        );
        return { title: node.is(If) ? ['then', 'else'][index] : '', items };
      }),
    };
  }
}

/** The items of a model, with each obstacle at the nodes that stand for its source node. */
export function describeGraph(title: string, model: Model, texts: readonly ObstacleText[]): Graph {
  const { graph, inputs, outputs } = model;
  const describer = new Describer(model, texts);
  const items = describer.region(
    graph,
    (i) => ({ title: inputs[i].name, subtitle: `input · ${graph.params[i].dtype}` }),
    (i) => ({ title: outputs[i].name, subtitle: `output · ${graph.results[i].dtype}` }),
  );
  return { title, items, nodes: describer.nodes };
}
