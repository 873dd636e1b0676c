// Branches and loops, whose bodies hold any other recipes.
import { range } from '../../../src/base/arrays.ts';
import { isFloat } from '../../../src/base/dtype.ts';
import { ensure, Value } from '../builder.mjs';
import { scalar, tabulate } from '../graph/graph.mjs';
import { isFixed, least, most, RUNS, sizeFrom } from '../sizes.mjs';
import { extend, FLOATS, operandLike, sameShape, sizeOf } from './steps.mjs';

const MAX_DEPTH = 2;
const MAX_STEPS = 9;
export const CARRIED = [...FLOATS, 'int32', 'int64'];

const ranked = ({ name, dtype, dims }) => ({ name, dtype: dims && dtype, shape: dims?.map(() => '?') });

/** `build` is given a builder and the parameters, and gives the results. `data` is each parameter's, in each run. */
export function body(g, data, build) {
  ensure(g.depth < MAX_DEPTH);
  const inner = g.nested();
  const params = data.map((each) => inner.define(each));
  const given = build(inner, ...params);
  // onnxruntime wants each result to be made in the body, and given once.
  const isOwn = (value, i) =>
    given.indexOf(value) === i && inner.nodes.some(({ outputs }) => outputs.includes(value.name));
  const results = given.map((value, i) => (isOwn(value, i) ? value : inner.op('Identity', [value])));
  return { inputs: params.map(({ name }) => ({ name })), nodes: inner.nodes, outputs: results.map(ranked) };
}

/** `build` is given a builder, the number of the step and the state, and gives the condition and the other results. */
export function loop(g, limit, condition, state, build) {
  const counters = [scalar('int64', 0), scalar('bool', 1)].map((first) => RUNS.map(() => first));
  let results;
  const graph = body(g, [...counters, ...state.map(({ data }) => data)], (inner, step, going, ...values) => {
    results = build(inner, step, ...values);
    return results.with(0, results[0] ?? going);
  });
  // What is collected keeps its shape, and a loop of no steps has to be told it.
  const outputs = graph.outputs.map((port, i) =>
    i > state.length && g.depth === 0 && g.habits.unusual === 0
      ? { ...port, shape: results[i].dims.map((size) => (isFixed(size) ? size : '?')) }
      : port,
  );
  const scalars = ['int64', 'bool'].map((dtype, i) => ({ ...graph.inputs[i], dtype, shape: [] }));
  const inputs = [...scalars, ...graph.inputs.slice(2)];
  return g.ops('Loop', [limit, condition, ...state], { body: { ...graph, inputs, outputs } }, graph.outputs.length - 1);
}

/** Data with the shape of one slice of `x`. */
const sliceOf = (x, axis) =>
  x.data.map(({ dtype, dims, values }) => tabulate(dtype, dims.toSpliced(axis, 1), (i) => values[i] ?? 0));

/** `build` is given a builder, the state and a slice of each of `sliced`. */
export function scan(g, state, sliced, attrs, build) {
  ensure(g.opset >= 9);
  const slices = sliced.map((x, i) => sliceOf(x, attrs.scan_input_axes?.[i] ?? 0));
  const graph = body(g, [...state.map(({ data }) => data), ...slices], build);
  return g.ops(
    'Scan',
    [...state, ...sliced],
    { body: graph, num_scan_inputs: sliced.length, ...attrs },
    graph.outputs.length,
  );
}

/** Random steps from `from`, brought back to the type and shape of `like`. */
export function stepsLike(g, like, from = like) {
  const y = extend(g, g.between(0, 2), from);
  const cast = y.dtype === like.dtype ? y : g.op('Cast', [y], { to: like.dtype });
  const fitted = sameShape(y.dims, like.dims) ? cast : g.op('ReduceSum', [cast], { keepdims: 0 });
  if (fitted === cast && g.chance(0.4)) return fitted;
  const mixed = g.op(g.pick(['Add', 'Add', 'Sub']), [like, fitted]);
  return isFloat(like.dtype) && g.chance(0.5) ? g.op('Tanh', [mixed]) : mixed;
}

export function condition(g) {
  const x = g.operand(FLOATS, 1);
  return g.pick([
    () => g.input('bool', g.pick([[], [], [1]])),
    () => g.input('bool', []),
    () => g.constant(scalar('bool', g.between(0, 1))),
    () => g.op(g.pick(['Greater', 'Equal']), [sizeOf(g, x, g.between(0, x.rank - 1), 0), g.between(0, 3)]),
    () => g.op('Less', [g.op('ReduceSum', [x], { keepdims: 0 }), 0.25]),
  ])();
}

/** `build` is given a builder, the index of the branch and `x`. A branch has to be valid only where it is taken. */
export function branches(g, test, x, build) {
  const [then_branch, else_branch] = [1, 0].map((truth, i) => {
    const taken = RUNS.filter((run) => test.data[run].values[0] === truth);
    const standIn = (run) => (taken.length === 0 || taken.includes(run) ? run : taken[0]);
    const seen = ({ name, data }) =>
      new Value(
        name,
        RUNS.map((run) => data[standIn(run)]),
      );
    return body(g, [], (inner) => {
      inner.values = [...g.values, x].map(seen);
      return build(inner, i, inner.values.at(-1));
    });
  });
  return g.ops('If', [test], { then_branch, else_branch }, then_branch.outputs.length);
}

export const stepCount = (g) =>
  g.numbers([g.chance(0.4) ? sizeFrom(() => g.between(0, 4)) : g.between(0, 4)], 'int64', []);

/** A tensor whose first axis is short enough to step along. */
export function steppable(g, types, lowest = 1, highest = 4) {
  const x = g.operand(types, lowest, highest);
  ensure(most(x.dims[0]) <= MAX_STEPS);
  return x;
}

export const REGIONS = {
  If(g) {
    const count = g.pick([1, 1, 2]);
    return branches(g, condition(g), g.operand(CARRIED), (inner, _, x) => range(count).map(() => stepsLike(inner, x)));
  },
  unequalBranches(g) {
    ensure(g.opset >= 11);
    return branches(g, condition(g), g.operand(CARRIED, 1), (inner, _, x) => {
      const y = extend(inner, inner.between(0, 2), x);
      return [inner.op('Flatten', [inner.op('Cast', [y], { to: x.dtype })], { axis: Math.min(y.rank, 1) })];
    });
  },
  /** The first branch would fail where it is not taken. */
  guard(g) {
    const x = g.operand(FLOATS, 1);
    const bound = least(x.dims[0]);
    const test = g.op('Greater', [sizeOf(g, x, 0, 0), bound]);
    return branches(g, test, x, (inner, i, seen) => [
      i === 0
        ? inner.op('Gather', [seen, scalar('int64', bound)])
        : inner.op('ReduceSum', [seen, [0]], { keepdims: 0 }),
    ]);
  },
  Loop(g) {
    const state = range(g.pick([1, 1, 2])).map(() => g.operand(CARRIED, 0, 3));
    const start = g.pick([undefined, scalar('bool', 1), scalar('bool', 1), g.input('bool', [])]);
    return loop(g, stepCount(g), start, state, (inner, step, ...values) => {
      const next = values.map((value) =>
        g.chance(0.1) ? value : stepsLike(inner, value, g.pick([...values, step, state[0]])),
      );
      const going =
        start && g.chance(0.3) ? inner.op('Less', [inner.op('ReduceSum', [next[0]], { keepdims: 0 }), 1]) : undefined;
      return [going, ...next, ...range(g.between(0, 1)).map(() => g.pick([...next, ...values, step]))];
    });
  },
  /** As `while_loop` is written: a counter in the state, which the condition tests and which picks a row. */
  countedLoop(g) {
    const x = steppable(g, FLOATS);
    const dtype = g.pick(['int64', 'int32']);
    const length = g.op('Cast', [sizeOf(g, x, 0, 0)], { to: dtype });
    const stride = g.pick([1, 1, 1, 2, -1]);
    const first = stride < 0 ? g.op('Sub', [length, 1]) : g.constant(scalar(dtype, g.pick([0, 0, 0, 1])));
    const test = (b, i) => (stride < 0 ? b.op('Greater', [i, -1]) : b.op('Less', [i, length]));
    const state = [first, operandLike(g, x.dtype, x.dims.slice(1)), operandLike(g, x.dtype, x.dims)];
    return loop(
      g,
      g.maybe(stepCount(g), scalar('int64', 2n ** 63n - 1n)),
      test(g, first),
      state,
      (inner, step, i, h, rows) => {
        const next = stepsLike(inner, h, inner.op('Gather', [x, stride === 1 && g.chance(0.3) ? step : i]));
        const later = inner.op('Add', [i, stride]);
        const place = () => inner.op('Reshape', [inner.op('Cast', [i], { to: 'int64' }), [1]]);
        const written = g.opset >= 11 && g.chance(0.5) ? inner.op('ScatterND', [rows, place(), next]) : rows;
        return [test(inner, later), later, next, written, ...(g.chance(0.6) ? [next] : [])];
      },
    );
  },
  growingLoop(g) {
    const x = g.operand(CARRIED, 1, 3);
    const axis = g.between(0, x.rank - 1);
    return loop(g, stepCount(g), undefined, [x], (inner, _, all) => {
      const last = inner.op('Slice', [all, [-1], [999], [axis]]);
      // A recipe would take its first shape for its only one.
      inner.values = inner.values.filter((value) => value !== all);
      const part = stepsLike(inner, last);
      return [undefined, inner.op('Concat', g.shuffled([all, part]), { axis })];
    });
  },
  Scan(g) {
    const x = g.operand(CARRIED, 1, 4);
    const axis = g.chance(0.6) ? 0 : g.between(0, x.rank - 1);
    ensure(most(x.dims[axis]) <= MAX_STEPS);
    const sliced = g.chance(0.3) ? [x, operandLike(g, x.dtype, x.dims)] : [x];
    const state = range(g.pick([0, 1, 1, 2])).map(() => operandLike(g, x.dtype, x.dims.toSpliced(axis, 1)));
    const collected = range(g.between(state.length > 0 ? 0 : 1, 2));
    const directions = (list) => (list.length > 0 ? g.maybe(list.map(() => g.between(0, 1))) : undefined);
    const attrs = {
      scan_input_axes: axis === 0 ? undefined : sliced.map(() => axis),
      scan_input_directions: directions(sliced),
      scan_output_directions: directions(collected),
      scan_output_axes: collected.length > 0 ? g.maybe(collected.map(() => g.axis(x.rank))) : undefined,
    };
    return scan(g, state, sliced, attrs, (inner, ...params) => {
      const next = state.map((_, i) => stepsLike(inner, params[i], g.pick(params)));
      return [
        ...next,
        ...collected.map(() =>
          next.length > 0 && g.chance(0.6) ? g.pick(next) : stepsLike(inner, params.at(-1), g.pick(params)),
        ),
      ];
    });
  },
};
