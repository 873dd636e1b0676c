// What a graph must be to be written at an opset, and the pass that makes it so.

import { isFloat } from '../../base/dtype.ts';
import type { Notify } from '../../base/notices.ts';
import type { Obstacle } from '../../base/obstacles.ts';
import { option } from '../../base/option-names.ts';
import type { ForeignSpelling } from '../../codec/onnx/carried.ts';
import { NEWEST_OPSET } from '../../codec/onnx/opsets.ts';
import { signatureOf } from '../../codec/onnx/signatures.ts';
import * as dim from '../../dim/index.ts';
import type { Node, Region } from '../../ir/graph.ts';
import { Refusal } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import { calleeOf } from '../../ops/text/define.ts';
import { assertInsteadOfTrap, scanToWhile } from '../../passes/loops/index.ts';
import { mergeDuplicates } from '../../passes/simplify/duplicates.ts';
import { foldingRules } from '../../passes/simplify/fold.ts';
import { decompose, type Objection, type Target, tryToLegalize } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { typeAt } from './adjustments.ts';
import { castAround, portProblem, typeProblem } from './element-types.ts';
import { olderForms, SUBSTITUTES } from './fallbacks.ts';
import { spellOutNormalization } from './fusible.ts';
import { guardEmptyLoops, needsGuard } from './loops.ts';
import {
  decomposeExposedWeights,
  decomposeWeightsBeside16Bits,
  weightsOfQuantizedProducts,
} from './quantized-weights.ts';
import { multiplyByColumn, padBeforeConv, runtimeGap } from './runtime-gaps.ts';
import { spell } from './spelling.ts';

export interface OnnxTarget {
  readonly opset: number;
  /** By their ONNX names. */
  readonly avoid: ReadonlySet<string>;
  /** Whether operators from other domains are ruled out. */
  readonly standardOps: boolean;
  /** Whether to fold the nodes that were there before, or only what has to be. */
  readonly optimize: boolean;
  readonly notify: Notify;
}

/** A file with this is valid, so where no rule removes it the user may accept it. */
const tolerable = (reason: string): Objection => ({ reason, code: 'runtime' });

function branchesDisagree({ regions: [then, otherwise] }: Node): boolean {
  return then.results.some((result, i) => {
    const [a, b] = [result, otherwise.results[i]].map(({ type }) => (type.kind === 'tensor' ? type.shape : undefined));
    return a && b && (a.length !== b.length || a.some((size, axis) => dim.equal(size, b[axis]) === false));
  });
}

const isRanked = ({ regions: [body] }: Node<unknown>): boolean => body.results.every((result) => result.tensor.shape);

function regionObjection(node: Node, opset: number): Objection | undefined {
  const type = typeAt(node, opset);
  if (node.regions.some((region) => region.traps)) return { reason: 'a branch can only fail' };
  if (node.op === ops.Scan && node.outputs.length === 0) return { reason: 'a Scan must give a result' };
  const [port] = signatureOf(type, opset)?.outputs ?? [];
  const problem = node.outputs.map((output) => portProblem(type, port, output)).find((each) => each && !each.isLegal);
  if (problem) return { reason: `at opset ${opset}, ${problem.reason}` };
  if (node.op === ops.If && opset < 11 && branchesDisagree(node))
    return { reason: `at opset ${opset}, the branches of an If must give the same shapes` };
  return node.op !== ops.Scan || isRanked(node)
    ? undefined
    : tolerable('onnxruntime cannot run a Scan whose results have unknown ranks');
}

function objection(node: Node, { opset, avoid, standardOps }: OnnxTarget): Objection | undefined {
  const { op } = node;
  if (op === ops.Constant || op === ops.Assert || op === ops.Trap) return undefined;
  // One that claims the default domain would make the file invalid.
  if (op.extension)
    return standardOps || !op.extension.domain ? { reason: `${op.name} is no standard operator` } : undefined;
  if (op === ops.Foreign) {
    const { innerOpset = opset } = node.attrs.spelling as ForeignSpelling;
    return innerOpset === opset ? undefined : { reason: `${node.attrs.label} has subgraphs of opset ${innerOpset}` };
  }
  const type = typeAt(node, opset);
  if (avoid.has(type)) return { reason: `${type} is to be avoided, and cannot be written in other operators` };
  if (op === ops.If || op === ops.While || op === ops.Scan) return regionObjection(node, opset);
  if (calleeOf(node) && !signatureOf(type, NEWEST_OPSET))
    return {
      reason: `no opset has the string operator ${type}`,
      hint: `Compile the model instead, or cut it after its work on strings with ${option('inputs')}.`,
    };
  const spelling = spell(node, opset);
  if (spelling instanceof Refusal) return { reason: `at opset ${opset}, ${spelling.reason}` };
  if (op === ops.Mod && !node.attrs.fmod && isFloat(node.output.dtype)) return { reason: 'Mod on floats needs fmod' };
  const problem = typeProblem(node, spelling);
  if (problem) return problem.isLegal ? tolerable(problem.reason) : { reason: `at opset ${opset}, ${problem.reason}` };
  const gap = runtimeGap(node, opset);
  return gap ? tolerable(`onnxruntime cannot run ${gap}`) : undefined;
}

function castingRule(name: string, { opset, notify }: OnnxTarget, exactly: boolean) {
  return defineRule(name, 'any', (node, b) => {
    const spelling = node.regions.length === 0 ? spell(node, opset) : undefined;
    if (!spelling || spelling instanceof Refusal) return undefined;
    const problem = typeProblem(node, spelling);
    const results = problem && castAround(b, node, spelling, exactly);
    if (results && !exactly) notify('narrower-type', `${problem.reason}, and the nearest type may round its values`);
    return results;
  });
}

function targetFor(options: OnnxTarget): Target {
  const { opset, optimize } = options;
  const judge = (node: Node) => objection(node, options);
  return {
    task: `write opset ${opset}`,
    objection: judge,
    rules: [
      // An old form may need a constant that is yet to be folded.
      ...foldingRules(),
      defineRule('fold-operands', 'any', (node, b) => {
        const isLazy = node.operands.some((operand) => operand.constant && operand.producer?.op !== ops.Constant);
        return isLazy
          ? b.copy(
              node,
              node.inputs.map((input) => input?.constant ?? input),
            )
          : undefined;
      }),
      assertInsteadOfTrap,
      defineRule('scan-to-while', ops.Scan, (node, b) =>
        options.avoid.has('Scan') || node.outputs.length === 0 || !isRanked(node)
          ? scanToWhile.apply(node as Node, b)
          : undefined,
      ),
      castingRule('widen-elements', options, true),
      ...olderForms(opset),
      padBeforeConv,
      multiplyByColumn,
      spellOutNormalization,
      ...SUBSTITUTES,
      decompose,
      castingRule('round-elements', options, false),
    ],
    cleanups: optimize ? foldingRules() : [],
  };
}

/** Rewrites a graph until the opset can say it, and gives what stands in the way. */
export function fitToOpset(graph: Region, rewriter: Rewriter, options: OnnxTarget): Obstacle[] {
  const target = targetFor(options);
  decomposeWeightsBeside16Bits(graph, rewriter, options.opset);
  const weights = weightsOfQuantizedProducts(graph);
  let found = tryToLegalize(graph, rewriter, target);
  if (decomposeExposedWeights(graph, rewriter, weights)) found = tryToLegalize(graph, rewriter, target);
  if (graph.allNodes().some((node) => node.regions.length > 0 || needsGuard(node))) {
    // Decompositions make loops, and guards need legalising in turn.
    const mayBranch = !options.avoid.has('If');
    guardEmptyLoops(graph, rewriter, mayBranch);
    if (!mayBranch && graph.allNodes().some(needsGuard))
      options.notify('runtime-gap', 'without If, onnxruntime cannot run the model on a sequence of no steps');
    found = tryToLegalize(graph, rewriter, target);
  }
  // Decompositions repeat work on what their nodes share, such as the mask of each layer's attention.
  if (options.optimize) mergeDuplicates(graph, rewriter);
  for (const { code, reason } of found) if (code === 'runtime') options.notify('not-in-onnxruntime', reason);
  return found.filter(({ code }) => code !== 'runtime');
}
