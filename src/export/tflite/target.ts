// What a graph must be to be written as TFLite, and the passes that make it so.
import type { DType } from '../../base/dtype.ts';
import type { Notify } from '../../base/notices.ts';
import type { Obstacle } from '../../base/obstacles.ts';
import { option } from '../../base/option-names.ts';
import { erase, eraseDeadNodes } from '../../ir/edit.ts';
import { isUsed, type Node, type Region, type Value } from '../../ir/graph.ts';
import { type AnyOp, Refusal } from '../../ir/op.ts';
import { formatType, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { assertInsteadOfTrap, hoistPerStepWork, regionRules } from '../../passes/loops/index.ts';
import { affineRules } from '../../passes/patterns/affine.ts';
import { mergeDuplicates } from '../../passes/simplify/duplicates.ts';
import { foldingRules } from '../../passes/simplify/fold.ts';
import { structureRules, tidyWith } from '../../passes/simplify/index.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import { decompose, type Objection, type Target, tryToLegalize } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import * as forms from '../common/forms.ts';
import { partsOf } from './calls.ts';
import { heldAs, type Runtime, type Shortfall, shortfallOf, takes } from './kernels.ts';
import { ARITHMETIC_RULES, powerByProducts } from './rules/arithmetic.ts';
import { convertedBy, exactTypesFor, mayNarrow, narrowed, nearestTo, tooWideIn } from './rules/element-types.ts';
import { avoidEmptyOperands } from './rules/empty.ts';
import { INDEXING_RULES } from './rules/indexing.ts';
import { keepTestedInfinities } from './rules/infinities.ts';
import { INT64_RULES } from './rules/int64.ts';
import { hoistActivation, keepRows, sinkPastReshape } from './rules/layouts.ts';
import { LOOP_RULES } from './rules/loops.ts';
import { fuseLstm } from './rules/lstm.ts';
import { DENSE_RULES, PRODUCT_RULES } from './rules/products.ts';
import { resizeImage } from './rules/resize.ts';
import { SHAPE_RULES, withFewerAxes } from './rules/shapes.ts';
import { signActivations } from './rules/signed-bytes.ts';
import { suppressInLoop } from './rules/suppression.ts';
import { gatherStoredRows, isExpansion, moveStoredWeights, sinkExpansions } from './rules/weights.ts';
import { cropPadding, WINDOW_RULES } from './rules/windows.ts';
import { spell } from './spelling/index.ts';

export interface TfliteTarget {
  readonly runtime: Runtime;
  readonly optimize: boolean;
  readonly notify: Notify;
}

export function objectionToValue({ type }: Value, runtime: Runtime): Objection | undefined {
  if (type.kind !== 'tensor') return { reason: `TFLite cannot hold ${formatType(type)}` };
  if (!type.shape)
    return {
      code: 'unknown-rank',
      reason: 'a rank is unknown',
      hint: `Give the shapes of the inputs with ${option('shapes')}, and the values that decide a rank with ${option('pins')}.`,
    };
  if (takes('RESHAPE', type.dtype, runtime)) return undefined;
  const hint = type.dtype === 'int64' ? `Use ${option('int32')} to compute in 32 bits.` : undefined;
  return { reason: `${runtime.name} cannot compute in ${type.dtype}`, hint };
}

/** What the first kernel lacks that a node's spelling needs. */
function shortfallIn(node: Node, runtime: Runtime): (Shortfall & { readonly builtin?: string }) | undefined {
  const spelled = spell(node, runtime);
  if (spelled instanceof Refusal) return spelled;
  for (const call of partsOf(spelled).calls) {
    const shortfall = isExpansion(node) ? undefined : shortfallOf(call, runtime);
    if (shortfall) return { ...shortfall, builtin: call.builtin };
  }
  return undefined;
}

const isRanked = ({ type }: Value): boolean => type.kind === 'tensor' && type.shape !== undefined;

function objection(node: Node, runtime: Runtime): Objection | undefined {
  if (node.op === ops.Constant || node.op === ops.Trap) return undefined;
  const values = [
    ...node.operands,
    ...node.outputs,
    ...node.regions.flatMap(({ params, results }) => [...params, ...results]),
  ];
  // A file holds constants of more types than kernels move, and holds no parameter that nothing reads.
  const isSpared = (value: Value) => (value.constant ? value.dtype !== 'string' : !value.producer && !isUsed(value));
  const flaw = values.map((value) => (isSpared(value) ? undefined : objectionToValue(value, runtime))).find(Boolean);
  if (flaw) return flaw;
  const wide = runtime.narrows ? tooWideIn(node) : undefined;
  if (wide !== undefined) return { reason: `${runtime.name} computes in int32, which cannot hold ${wide}` };
  const shortfall = shortfallIn(node, runtime);
  return shortfall && { reason: shortfall.reason };
}

/** Rules that go by what the kernel lacks. Casts do not, since the types are their meaning. */
function kernelRules({ runtime, notify }: TfliteTarget): Record<'exact' | 'nearest', Rule[]> {
  const shortfallOfRanked = (node: Node) =>
    [...node.operands, ...node.outputs].every(isRanked) && node.regions.length === 0
      ? shortfallIn(node, runtime)
      : undefined;
  const retyping = (name: string, choose: (node: Node, from: DType) => readonly (DType | undefined)[]) =>
    defineRule(name, 'any', (node, b) => {
      const { dtype: from, builtin } = (node.op !== ops.Cast && shortfallOfRanked(node)) || {};
      const to = from && builtin && choose(node, from).find((dtype) => dtype && takes(builtin, dtype, runtime));
      if (!from || !to || heldAs(from, runtime) === heldAs(to, runtime)) return undefined;
      // Where the runtime has no int64 at all, it could not convert that either.
      if (!takes('CAST', from, runtime)) return undefined;
      const isChecked = from === 'int64' && to === 'int32';
      const results = convertedBy(node, b, from, (x) => (isChecked ? narrowed(b, x) : ops.castTo(b, x, to)));
      if (results && name === 'round-elements')
        notify('narrower-type', `${runtime.name} has no ${builtin} for ${from}, and ${to} may round its values`);
      return results;
    });
  const fewerAxes = defineRule('fewer-axes', 'any', (node, b) =>
    shortfallOfRanked(node)?.isRank ? withFewerAxes(node, b) : undefined,
  );
  return {
    exact: [
      retyping('widen-elements', (node, from) => [
        ...exactTypesFor(node, from),
        mayNarrow(node, from) ? 'int32' : undefined,
      ]),
      fewerAxes,
    ],
    nearest: [retyping('round-elements', (_, from) => [nearestTo(from)])],
  };
}

const FORMS: readonly Rule[] = [
  forms.sliceOfShape,
  forms.softmaxOnLastAxis,
  forms.padEveryAxis,
  forms.padByWrapping,
  forms.lastIndexByReversal,
  forms.splitBySlices,
  forms.sliceByGather,
  forms.negateByProduct,
  forms.signByOrder,
  forms.remainderByDivision,
];

/** Weights that are stored narrow are not folded into floats. */
const folding: readonly Rule[] = [
  moveStoredWeights,
  ...foldingRules().map(
    (rule): Rule => ({ ...rule, apply: (node, b) => (isExpansion(node) ? undefined : rule.apply(node, b)) }),
  ),
];

function targetFor(
  options: TfliteTarget,
  { later = [], cleanups = [] }: { later?: readonly AnyOp[]; cleanups?: readonly Rule[] },
): Target {
  const { exact, nearest } = kernelRules(options);
  return {
    task: 'write TFLite',
    objection: (node) => (later.includes(node.op) ? undefined : objection(node, options.runtime)),
    rules: [
      assertInsteadOfTrap,
      fuseLstm,
      ...LOOP_RULES,
      ...WINDOW_RULES,
      resizeImage,
      suppressInLoop,
      gatherStoredRows,
      ...INT64_RULES,
      ...exact,
      ...PRODUCT_RULES,
      ...INDEXING_RULES,
      ...SHAPE_RULES,
      ...ARITHMETIC_RULES,
      ...FORMS,
      decompose,
      ...nearest,
    ],
    cleanups: [...folding, powerByProducts, ...cleanups],
  };
}

/** The choice of layouts and the hoisting of work out of loops need to see these as they are. */
const LOWERED_LAST: readonly AnyOp[] = [
  ops.Scan,
  ops.While,
  ops.Gather,
  ops.Gemm,
  ops.Softmax,
  ops.LogSoftmax,
  ops.Pad,
  ops.Slice,
  ops.Shape,
  ops.Reshape,
  ops.Flatten,
];

/** The layer before a HardSigmoid can take in its factor and its offset, while it is still one that the simplifier knows. */
const exposeScaling: Rule = { ...decompose, roots: [ops.HardSigmoid] };

function dropAssertions(graph: Region, { runtime, notify }: TfliteTarget): void {
  const assertions = graph.allNodes().filter(({ op }) => op === ops.Assert);
  if (assertions.length === 0) return;
  notify('unchecked-assertion', `${runtime.name} cannot stop a model where ${assertions[0].attrs.message}`);
  assertions.forEach(erase);
  eraseDeadNodes(graph);
}

function openSizes(graph: Region): Obstacle[] {
  const isOpen = (value: Value) => isRanked(value) && !staticShape(value.shape);
  if (graph.params.some(isOpen)) return [];
  const causes = graph
    .allNodes()
    .filter((node) => node.outputs.some((y) => isUsed(y) && isOpen(y)) && !node.operands.some(isOpen));
  return causes.map((node) => ({
    code: 'needs-constant',
    reason: 'TensorFlow Lite Micro needs fixed sizes, and one depends on the data',
    node: node.sources[0] ?? { name: '', op: node.op.name },
    hint: `If an input decides it, give its value with ${option('pins')}.`,
  }));
}

/** Rewrites a graph until the runtime has a kernel for every node, and gives what stands in the way. */
export function fitToTflite(graph: Region, rewriter: Rewriter, options: TfliteTarget): Obstacle[] {
  const { runtime, optimize } = options;
  if (optimize) rewriter.run(graph, [canonicalize([cropPadding, exposeScaling, ...folding, ...affineRules])]);
  signActivations(graph, rewriter, runtime.isMicro);
  tryToLegalize(graph, rewriter, targetFor(options, { later: LOWERED_LAST }));
  if (optimize)
    rewriter.run(graph, [
      hoistPerStepWork,
      tidyWith([...regionRules, sinkPastReshape]),
      canonicalize([keepRows, ...folding, ...structureRules]),
    ]);
  rewriter.run(graph, [canonicalize(folding), keepTestedInfinities]);
  sinkExpansions(graph);
  const target = targetFor(options, { cleanups: DENSE_RULES });
  tryToLegalize(graph, rewriter, target);
  if (optimize) rewriter.run(graph, [canonicalize([hoistActivation, ...folding, ...structureRules]), mergeDuplicates]);
  if (runtime.isMicro) dropAssertions(graph, options);
  else avoidEmptyOperands(graph, rewriter);
  return [...tryToLegalize(graph, rewriter, target), ...(runtime.isMicro ? openSizes(graph) : [])];
}
