// Ragged tensors as variants, which is how `tf.map_fn` takes them apart and puts them together.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import {
  concat,
  filled,
  plus,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  sliceAxis,
  toSize,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type Call, type Converter, type Converters, type Edge, Ragged, realTensor } from './converter.ts';
import { lengthsOf, splitsOf } from './operators/sparse.ts';

const raggedIn = (edge: Edge): Ragged =>
  edge instanceof Ragged ? edge : fail('unsupported', 'only a variant that holds a ragged tensor is supported');

function levelsOf({ lengths, values }: Ragged): Value[] {
  return [...lengths, values ?? fail('unsupported', 'a list of ragged tensors is read before it is written')];
}

const fromLevels = (levels: readonly Value[]): Ragged => new Ragged(levels.slice(0, -1), levels.at(-1));

/** Where one outermost row starts and ends, on each level. */
function locateRow(b: Builder, { lengths }: Ragged, index: Value): Size[][] {
  const row = toSize(b, index);
  const spans = [[row, plus(b, row, 1)]];
  for (const [i, level] of lengths.entries()) {
    const splits = splitsOf(b, level);
    spans.push(spans[i].map((edge) => b.op(ops.Gather, [splits, edge])));
  }
  return spans;
}

/** A list that was never written, as one of empty rows whose type and depth are those of `like`. */
function emptyLike(b: Builder, { lengths }: Ragged, like: Ragged): Ragged {
  const empty = ({ dtype, shape }: Value) => {
    const sizes = shape.map((extent, axis) => (axis > 0 && typeof extent === 'number' ? extent : 0));
    return b.constant(Tensor.zeros(dtype, sizes));
  };
  return fromLevels([lengths[0], ...levelsOf(like).slice(1).map(empty)]);
}

/** What a loop must start from, given what its step makes of that. */
export const startOfLoop = (b: Builder, start: Edge, next: Edge): Edge =>
  start instanceof Ragged && !start.values && next instanceof Ragged && next.values ? emptyLike(b, start, next) : start;

function setRow({ b, edges: [given, index, item], attrs }: Call): Ragged {
  attrs.apply({ resize_if_index_out_of_bounds: { refuse: true, unless: false } });
  const inner = levelsOf(raggedIn(item));
  const row = [vectorOf(b, [sizeOf(b, inner[0], 0)]), ...inner];
  const list = raggedIn(given).values ? raggedIn(given) : emptyLike(b, raggedIn(given), fromLevels(row));
  if (list.lengths.length !== inner.length) fail('ill-typed', 'the ragged tensors of a list differ in depth');
  const spans = locateRow(b, list, realTensor(index));
  return fromLevels(
    levelsOf(list).map((level, i) => {
      // While a list is empty, the sizes of its values are not settled.
      const sized = level.rank > 1 ? reshape(b, level, sizesOf(b, row[i]).with(0, sizeOf(b, level, 0))) : level;
      const [start, end] = spans[i];
      return concat(b, [sliceAxis(b, sized, 0, 0, start), row[i], sliceAxis(b, sized, 0, end, dim.MAX_EXTENT)], 0);
    }),
  );
}

const rowCount = ({ b, edges, attrs }: Call, op: typeof ops.Shape | typeof ops.Size): Value =>
  ops.castTo(b, b.node(op, [raggedIn(edges[0]).lengths[0]]).output, attrs.dtype('out_type', 'int32'));

/** What these operators do with ragged tensors. */
const ON_RAGGED: Converters = {
  Shape: (call) => rowCount(call, ops.Shape),
  TensorListLength: (call) => rowCount(call, ops.Size),
  TensorListReserve: ({ b, inputs: [, count] }) => new Ragged([filled(b, 'int64', vectorOf(b, [toSize(b, count)]))]),
  TensorListFromTensor: ({ edges }) => raggedIn(edges[0]),
  TensorListStack: ({ edges }) => raggedIn(edges[0]),
  TensorListSetItem: setRow,
  TensorListGetItem({ b, edges: [list, index] }) {
    const spans = locateRow(b, raggedIn(list), realTensor(index));
    const levels = levelsOf(raggedIn(list)).map((level, i) => sliceAxis(b, level, 0, spans[i][0], spans[i][1]));
    return fromLevels(levels.slice(1));
  },
};

/** The same converter, taking ragged tensors too where the operator has a rule for them. */
export function withRagged<C extends Call>(op: string, usual: (call: C) => ReturnType<Converter>): typeof usual {
  if (!Object.hasOwn(ON_RAGGED, op)) return usual;
  return (call) => {
    if (call.attrs.raw('element_dtype') !== 'variant' && !(call.edges[0] instanceof Ragged)) return usual(call);
    call.attrs.ignore('shape_type', 'num_elements');
    return ON_RAGGED[op](call);
  };
}

export const RAGGED_VARIANTS: Converters = {
  // A batch of variants and one variant are held alike.
  RaggedTensorToVariant({ b, inputs, attrs }) {
    attrs.ignore('RAGGED_RANK', 'Tsplits', 'batched_input');
    return fromLevels(inputs.map((level, i) => (i < inputs.length - 1 ? lengthsOf(b, level) : level)));
  },
  RaggedTensorFromVariant({ b, edges, attrs }) {
    attrs.ignore('input_ragged_rank');
    const ragged = raggedIn(edges[0]);
    const depth = attrs.int('output_ragged_rank');
    if (ragged.lengths.length !== depth) fail('ill-typed', `the variant does not have ${depth} ragged axes`);
    const dtype = attrs.dtype('Tsplits', 'int64');
    return levelsOf(ragged).map((level, i) => (i < depth ? ops.castTo(b, splitsOf(b, level), dtype) : level));
  },
};
