import { loopRules } from '../../../src/passes/loops/index.ts';
import { foldingRules } from '../../../src/passes/simplify/fold.ts';
import { toOnnx } from '../../../src/pipelines/convert.ts';
import { canonicalize } from '../../../src/rewrite/canonicalize.ts';
import { argumentsFor, expectClose, feedsOf, modelOf, opsOf, rewritten } from '../../support/graphs.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

export const SIZES = [
  { T: 4, B: 2 },
  { T: 1, B: 3 },
  { T: 0, B: 2 },
];

export const cleanUp = canonicalize([...foldingRules(), ...loopRules]);

/** The graph after the passes, which must give what it gave before at every size, with the rules that fired. */
export function after(text, passes = cleanUp, options = {}) {
  const fired = new Set();
  const trace = ({ rule, refusal }) => refusal || fired.add(rule);
  const graph = rewritten(text, passes, { sizes: SIZES, trace, ...options });
  const find = (name) => graph.allNodes().find((node) => node.op.name === name);
  const outer = graph.nodes().map((node) => node.op.name);
  return {
    graph,
    fired,
    find,
    ops: opsOf(graph),
    outer: outer.filter((name) => name !== 'Constant'),
    inner: opsOf((find('Scan') ?? find('While') ?? graph.end).regions[0] ?? graph),
  };
}

/** A loop as TensorFlow writes it: a counter, lists to read and write, and weights passed through as state. */
export function listLoop({
  bound = 'Cast(%T, to="int32")',
  read = '%t',
  write = '%t',
  slots = '%T',
  h0 = 'B',
  step = 'Tanh(%sum)',
  tail = '%y = ListStack(%ys, %shape)',
} = {}) {
  return `(%x: float32[T, B, 3], %h0: float32[${h0}, 3], %n: int32[]) {
    %dims = Shape(%x)
    %T = Gather(%dims, 0)
    %T32 = Cast(%T, to="int32")
    %shape = Shape(%x, start=1)
    %bound = ${bound}
    %xs = ListFromTensor(%x)
    %empty = ListReserve(${slots}, %shape, dtype="float32")
    %go = Less(int32[]{0}, %bound)
    %count, %h, %ys, %w = While(_, %go, int32[]{0}, %h0, %empty, random[3, 3], %xs, %bound, %T32, states=4)
      (%i: int64[], %t: int32[], %h: float32[?, 3], %ys: list<float32[_, 3], ?>, %w: float32[3, 3],
       %xs: list<float32[B, 3], T>, %bound: int32[], %T: int32[]) {
        %next = Add(%t, 1)
        %back = Sub(%T, %next)
        %xt = SequenceAt(%xs, ${read})
        %hw = MatMul(%h, %w)
        %sum = Add(%xt, %hw)
        %new = ${step}
        %written = ListSet(%ys, ${write}, %new)
        %go = Less(%next, %bound)
        return %go, %next, %new, %written, %w
      }
    ${tail}
    return %y, %h, %count
  }`;
}

/** Converts a graph, and checks onnxruntime's results against those for the graph as it stands. */
export async function expectSameInOnnxruntime(text, options = {}, { sizes = [{}], given = {} } = {}) {
  const model = modelOf(text);
  const converted = await toOnnx(model, options);
  const [before, after] = [
    await onnxruntimeRunner(model, { optimize: false }),
    await onnxruntimeRunner(converted.bytes),
  ];
  for (const size of sizes) {
    const feeds = feedsOf(model, argumentsFor(model.graph, size, given));
    const [expected, actual] = [await before(feeds), await after(feeds)];
    for (const name of Object.keys(expected)) expectClose(actual[name], expected[name], { label: name });
  }
  return converted;
}
