// Operators that read or write at positions which come from data, or that find positions.
import { least, productOf, sizeFrom, sizeIn } from '../sizes.mjs';
import { flag, forEach, indexType, indices, operandLike } from './steps.mjs';

const reduction = (g) =>
  g.opset < 16 ? undefined : g.maybe('none', 'add', 'mul', ...(g.opset >= 18 ? ['max', 'min'] : []));
const fewerThan = (g, size) => (g.chance(0.6) ? size : g.between(Math.min(least(size), 1), least(size)));

function scatterElements(g, type) {
  const x = g.operand(type, 1);
  const axis = g.axis(x.rank);
  const dims = x.dims.map((size) => fewerThan(g, size)).with(axis, g.pick([1, 1, 2]));
  const picks = indices(g, indexType(g), dims, () => x.dims.at(axis));
  return g.op(type, [x, picks, operandLike(g, x.dtype, dims)], { axis, reduction: reduction(g) });
}

export const INDEXING = {
  Gather(g) {
    const x = g.operand('Gather', 1, 4);
    const axis = g.axis(x.rank);
    return g.op('Gather', [x, indices(g, indexType(g), g.shape(g.pick([0, 0, 1, 1, 2])), () => x.dims.at(axis))], {
      axis,
    });
  },
  GatherElements(g) {
    const x = g.operand('GatherElements', 1);
    const axis = g.axis(x.rank);
    const dims = x.dims.map((size) => fewerThan(g, size)).with(axis, g.size());
    return g.op('GatherElements', [x, indices(g, indexType(g), dims, () => x.dims.at(axis))], { axis });
  },
  GatherND(g) {
    const x = g.operand('GatherND', 1, 4);
    const batch = g.opset >= 12 && g.chance(0.4) ? g.between(0, x.rank - 1) : 0;
    const depth = g.between(1, x.rank - batch);
    const dims = [...x.dims.slice(0, batch), ...g.shape(g.between(0, 2)), depth];
    return g.op('GatherND', [x, indices(g, 'int64', dims, (i) => x.dims[batch + (i % depth)])], { batch_dims: batch });
  },
  ...forEach('Scatter ScatterElements', scatterElements),
  ScatterND(g) {
    const x = g.operand('ScatterND', 1, 4);
    const depth = g.between(1, x.rank);
    const outer = g.shape(g.between(0, 2));
    const picks = indices(g, 'int64', [...outer, depth], (i) => x.dims[i % depth]);
    return g.op('ScatterND', [x, picks, operandLike(g, x.dtype, [...outer, ...x.dims.slice(depth)])], {
      reduction: reduction(g),
    });
  },
  TensorScatter(g) {
    const cache = g.operand('TensorScatter', 2);
    const axis = g.between(1, cache.rank - 1);
    const room = least(cache.dims[axis]);
    const steps = g.between(Math.min(room, 1), room);
    const mode = g.maybe('linear', 'circular');
    const starts = g.weights('int64', [cache.dims[0]], () => g.between(0, mode === 'circular' ? 9 : room - steps));
    const update = operandLike(g, cache.dtype, cache.dims.with(axis, steps));
    return g.op('TensorScatter', [cache, update, g.maybe(starts)], { axis: g.axis(cache.rank, axis), mode });
  },
  OneHot(g) {
    const depth = g.chance(0.2) ? g.size() : g.between(1, 5);
    const low = g.opset >= 11 ? -least(depth) - 1 : 0;
    const picks = g.input(g.pick(['int64', 'int64', 'int32', 'float32']), g.shape(g.between(0, 3)), () =>
      g.between(low, least(depth) + 1),
    );
    const operands = [
      picks,
      g.numbers([depth], g.pick(['int64', picks.dtype]), g.pick([[], [1]])),
      g.weights(g.dtype(g.typesOf('OneHot', 2)), [2]),
    ];
    return g.op('OneHot', operands, { axis: g.maybe(g.axis(picks.rank + 1)) });
  },
  Compress(g) {
    const x = g.operand('Compress', 1);
    const axis = g.maybe(g.axis(x.rank), g.axis(x.rank));
    const length = axis === undefined ? productOf(x.dims) : x.dims.at(axis);
    return g.op('Compress', [x, g.weights('bool', [fewerThan(g, length)])], { axis });
  },
  NonZero: (g) => g.op('NonZero', [g.operand('NonZero', 1)]),
  Unique(g) {
    const x = g.operand('Unique', 1, 3);
    return g.ops('Unique', [x], { axis: g.maybe(g.axis(x.rank)), sorted: g.maybe(0, 1) }, g.pick([1, 4, 4]));
  },
  TopK(g) {
    const x = g.operand('TopK', 1);
    const axis = g.axis(x.rank);
    const draw = (length) => g.between(g.habits.hasEmpty ? 0 : 1, length);
    const k =
      g.opset >= 10 && g.chance(0.2)
        ? sizeFrom((run) => draw(sizeIn(x.dims.at(axis), run)))
        : draw(least(x.dims.at(axis)));
    return g.ops('TopK', [x, g.numbers([k])], { axis, largest: g.maybe(0, 1) }, 2);
  },
  NonMaxSuppression(g) {
    const [batch, classes, count] = g.shape(3);
    const centred = flag(g);
    const boxes = g.input('float32', [batch, count, 4], () => g.uniform(centred ? 0.5 : -1, 3));
    const limit = g.numbers([g.pick([0, 1, 2, 3, 100, 2n ** 63n - 1n])], 'int64', g.pick([[], [1]]));
    const thresholds = [g.pick([0, 0.3, 0.5, 1]), g.pick([0, -1, 0.5])].map((n) => g.numbers([n], 'float32', []));
    const operands = [boxes, operandLike(g, 'float32', [batch, classes, count]), limit, ...thresholds];
    return g.op('NonMaxSuppression', operands.slice(0, g.pick([2, 3, 4, 5, 5])), { center_point_box: centred });
  },
};
