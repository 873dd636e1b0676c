// A symbol seldom says what its inputs are. This works back to them from the first layers that have weights.
import { invertPermutation, permute, range } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { isError } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { ELEMENT_TYPES } from '../../codec/mxnet/params.ts';
import { type Edge, isVariable, type SymbolNode } from '../../codec/mxnet/symbol.ts';
import type { Attributes } from '../common/attributes.ts';
import type { ShapeSpec } from '../common/options.ts';
import { attributesOf } from './call.ts';
import { nameOf } from './names.ts';
import { keepsShape } from './operators/index.ts';
import { isChannelsLast } from './operators/layers.ts';
import { inputWidthOf, stackOf, stateSizesOf } from './operators/recurrent.ts';

export interface Implied {
  readonly dtype?: DType;
  readonly shape?: ShapeSpec;
}

interface Use {
  readonly node: SymbolNode;
  readonly attrs: Attributes;
  /** Which of the node's operands is in question. */
  readonly position: number;
  /** The saved arrays that the second operand is made of. */
  readonly weights: readonly Tensor[];
  /** What is implied of the node's result. */
  readonly after: Implied;
}

const SPATIAL = ['D', 'H', 'W'];

function image({ attrs, position, weights: [kernel] }: Use, channels: (dims: readonly number[]) => number): Implied {
  if (position > 0 || !kernel || kernel.rank < 3 || kernel.rank > 5) return {};
  const spatial = SPATIAL.slice(2 - kernel.rank);
  const shape = isChannelsLast(attrs)
    ? ['N', ...spatial, channels([kernel.dims[0], kernel.dims[kernel.rank - 1]])]
    : ['N', channels(kernel.dims), ...spatial];
  return { dtype: kernel.dtype, shape };
}

const reordered = ({ after: { dtype, shape } }: Use, order: (rank: number) => readonly number[]): Implied => ({
  dtype,
  shape: shape && order(shape.length).every((axis) => axis in shape) ? permute(shape, order(shape.length)) : undefined,
});

/** What each operator implies of an operand. */
const RULES: Readonly<Record<string, (use: Use) => Implied>> = {
  Convolution: (use) => image(use, (dims) => dims[1] * use.attrs.int('num_group', 1)),
  Deconvolution: (use) => image(use, (dims) => dims[0]),
  // Any shape with as many elements in a row would do, so this is the plainest.
  FullyConnected: ({ attrs, position, weights: [matrix] }) =>
    position === 0 && matrix?.rank === 2
      ? { dtype: matrix.dtype, shape: attrs.bool('flatten', true) ? ['N', matrix.dims[1]] : undefined }
      : {},
  Flatten: ({ after }) => after,
  Cast: ({ after: { shape } }) => ({ shape }),
  Embedding: ({ position, after: { shape } }) =>
    position === 0 && shape?.length === 3 ? { shape: shape.slice(0, -1) } : {},
  RNN({ attrs, position, weights }) {
    const stack = stackOf(attrs);
    const dtype = weights[0]?.dtype;
    const states = stateSizesOf(stack);
    const size = weights.reduce((total, part) => total + part.size, 0);
    if (position === 0) return weights.length > 0 ? { dtype, shape: ['T', 'N', inputWidthOf(stack, size)] } : {};
    if (position === 2 + states.length) return { dtype: 'int32', shape: ['N'] };
    return position - 2 in states ? { dtype, shape: [stack.layers * stack.directions, 'N', states[position - 2]] } : {};
  },
  SwapAxis: (use) =>
    reordered(use, (rank) => {
      const [a, b] = ['dim1', 'dim2'].map((name) => (use.attrs.int(name, 0) + rank) % rank);
      return range(rank).map((axis) => (axis === a ? b : axis === b ? a : axis));
    }),
  transpose: (use) =>
    reordered(use, (rank) => {
      const axes = use.attrs.ints('axes', []);
      return axes.length > 0 ? invertPermutation(axes) : range(rank).reverse();
    }),
};

/** These keep the rank and the channels of an image. */
const RESIZING = ['Pooling', 'Pad', 'UpSampling', '_contrib_BilinearResize2D'];

/** What a variable says of itself, if anything. */
export function declaredBy({ attrs }: SymbolNode): { readonly dtype?: DType; readonly dims?: readonly number[] } {
  const flag = attrs.get('__dtype__');
  const sizes = attrs.get('__shape__');
  const hasShape = Array.isArray(sizes) && sizes.length > 0 && sizes.every(Number.isSafeInteger);
  return {
    dtype: typeof flag === 'number' ? ELEMENT_TYPES[flag] : undefined,
    dims: hasShape ? sizes.map((size: number) => (size > 0 ? size : -1)) : undefined,
  };
}

export class InputTypes {
  readonly #implied = new Map<SymbolNode, Implied>();

  constructor(nodes: readonly SymbolNode[], params: ReadonlyMap<string, Tensor> | undefined) {
    /** Gluon saves the parts of an RNN's parameters apart, and flattens and joins them in the graph. */
    const arraysIn = (edge: Edge | undefined, depth = 0): Tensor[] => {
      if (edge && isVariable(edge.node)) return [params?.get(edge.node.name) ?? []].flat();
      const joins = edge && depth < 2 && ['Concat', 'Reshape'].includes(nameOf(edge.node));
      return joins ? edge.node.inputs.flatMap((part) => arraysIn(part, depth + 1)) : [];
    };
    for (const node of nodes.toReversed()) {
      const after = this.#implied.get(node) ?? {};
      const op = nameOf(node);
      const use = { node, after, attrs: attributesOf(node), weights: arraysIn(node.inputs[1]) };
      for (const [position, edge] of node.inputs.entries()) {
        const keeps =
          keepsShape(node, position) || (position === 0 && RESIZING.includes(op) && after.shape?.length === 4);
        const found = keeps
          ? after
          : Object.hasOwn(RULES, op)
            ? tentatively(() => RULES[op]({ ...use, position }))
            : {};
        const known = this.#implied.get(edge.node);
        // A layer that takes an image says more than one that flattens it.
        const [shape] = [found.shape, known?.shape].sort((a, b) => (b?.length ?? 0) - (a?.length ?? 0));
        if (edge.index === 0) this.#implied.set(edge.node, { dtype: found.dtype ?? known?.dtype, shape });
      }
    }
  }

  /** A variable may carry the shape that it was trained at. That serves where the weights imply no shape of its rank. */
  of({ node, index }: Edge): Implied {
    const implied = (index === 0 && this.#implied.get(node)) || {};
    if (!isVariable(node)) return implied;
    const { dtype, dims } = declaredBy(node);
    const saved = dims?.map((size) => (size > 0 ? size : '?'));
    return {
      dtype: dtype ?? implied.dtype,
      shape: saved && saved.length !== implied.shape?.length ? saved : implied.shape,
    };
  }
}

/** What is wrong with a node is reported when it is converted, with its name. */
function tentatively(rule: () => Implied): Implied {
  try {
    return rule();
  } catch (error) {
    if (isError(error, 'invalid-model', 'unsupported', 'ill-typed')) return {};
    throw error;
  }
}
