// Which keys a block of queries can skip. It is found from the mask's values, so it does not matter how a mask is
// made, or whether it hides with -inf or with -10000.
//
// A score's bias is what it would be if the dot product were zero. The sizes of the queries and keys bound how far a
// score can be from that. A key whose bias is far enough below the row's greatest has a weight of exactly zero, and can
// be left out unless its value is NaN or infinite. A row whose keys are all hidden alike has none such, and keeps them.
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { dimsOf, nodesOf, substitute } from '../../../loop-ir/transform.ts';
import {
  type AttentionKernel,
  type Axis,
  axesOver,
  countersOf,
  extentsOf,
  type Fold,
  withRole,
} from '../../fuse/kernel.ts';
import { accessAt, denseView, type View } from '../../memory/view.ts';
import type { KernelContext } from '../context.ts';
import { emitReduction } from '../reduce.ts';
import { type Block, keyAxisOf, type Span } from './stages.ts';

/** With no more keys than this, there is too little to skip. */
const FEW_KEYS = 64;
/** The exponential of minus this is zero in float32. */
const UNDERFLOW = 104;
/** More than the relative rounding of a few sums. */
const ROUNDING = 2 ** -20;

const float = (value: number): Expr => e.literal('float32', value);

const movesWith = (value: Expr, { counter }: Axis): boolean =>
  dimsOf(value).some((size) => dim.dependsOn(size, counter));

const atZero = (value: Expr, variable: Expr): Expr =>
  substitute(value, new Map(), (node) => (node === variable ? float(0) : undefined));

/** The most that `value` changes for each unit that `dot` does, where that is plain to see, and the same for every key. */
function slopeIn(value: Expr, dot: Expr, key: Axis): Expr | undefined {
  const holdsDot = (node: Expr) => nodesOf(node).includes(dot);
  if (value === dot || !holdsDot(value)) return float(Number(value === dot));
  if (value.kind !== 'apply') return undefined;
  const [moving, ...others] = value.args.filter(holdsDot);
  const [fixed] = value.args.filter((arg) => arg !== moving);
  const slope = others.length === 0 && moving.dtype === 'float32' ? slopeIn(moving, dot, key) : undefined;
  if (['add', 'sub', 'select', 'max', 'min', 'atLeast', 'atMost'].includes(value.op)) return slope;
  if (!slope || !fixed || movesWith(fixed, key)) return undefined;
  if (value.op === 'mul') return e.mul(slope, e.abs(fixed));
  return value.op === 'div' && moving === value.args[0] ? e.div(slope, e.abs(fixed)) : undefined;
}

/** Adds a kernel that folds a term over some axes, for each position on the others. Gives the load of a result. */
function folded(context: KernelContext, kept: readonly Axis[], over: readonly Axis[], expression: Fold): Expr {
  const { dtype } = expression.term;
  const shape = extentsOf(kept);
  const target = accessAt(denseView(context.memory.allocate(dtype, shape), shape), countersOf(kept));
  const axes = [
    ...kept.map((axis): Axis => ({ ...axis, role: 'parallel' })),
    ...over.map((axis): Axis => ({ ...axis, role: 'reduce' })),
  ];
  const accumulator = e.variable(dtype);
  const epilogue = { accumulator, value: accumulator, target };
  context.code.kernel('reduce', () => emitReduction(context, { kind: 'reduce', axes, expression, epilogue }));
  return e.load(target);
}

/** The greatest magnitude in a view, or NaN. */
function peakOf(context: KernelContext, view: View, shape: readonly Dim[]): Expr {
  const axes = axesOver(
    shape.map((extent, axis) => (view.strides[axis] === 0 ? dim.min(extent, 1) : extent)),
    'reduce',
  );
  const term = e.abs(e.load(accessAt(view, countersOf(axes))));
  return folded(context, [], axes, { term, initial: float(0), combine: e.max });
}

/**
 * Adds the kernels that find the first and last key of each query. What it returns writes the code that finds a block's.
 * It gives nothing where the mask does not tell queries apart.
 */
export function planReach(context: KernelContext, kernel: AttentionKernel): ((block: Block) => Span) | undefined {
  const { code } = context;
  const { scores, weight, values } = kernel.expression;
  const { dots } = scores;
  const batch = withRole(kernel.axes, 'batch');
  const [row] = withRole(kernel.axes, 'row');
  const [column] = withRole(kernel.axes, 'column');
  const key = keyAxisOf(kernel);
  const slope = dots && slopeIn(scores.value, dots.accumulator, key);
  const isMasked = movesWith(scores.value, row) && movesWith(scores.value, key);
  if (!dots || !slope || !isMasked || dim.provedAtMost(key.extent, FEW_KEYS)) return undefined;

  const heads = extentsOf(batch);
  const peaks = [
    peakOf(context, dots.queries, [...heads, row.extent, dots.depth]),
    peakOf(context, dots.keys, [...heads, dots.depth, key.extent]),
    e.cast(e.size(dots.depth), 'float32'),
  ];
  const unlessFinite = e.mul(peakOf(context, values, [...heads, key.extent, column.extent]), 0);
  const margin = e.add(e.add(e.mul(e.mul(peaks.reduce(e.mul), slope), 2), UNDERFLOW), unlessFinite);

  const bias = atZero(scores.value, dots.accumulator);
  const weightless = e.eq(atZero(weight.value, weight.accumulator), 0);
  // Heads mostly share their mask.
  const rows = [...batch, row].filter((axis) => [bias, weightless].some((value) => movesWith(value, axis)));
  const top = folded(context, rows, [key], { term: bias, initial: float(-Infinity), combine: e.atLeast });
  const isHidden = e.and(e.lt(bias, e.sub(top, e.addProduct(margin, e.mul(e.abs(top), ROUNDING)))), weightless);
  const bound = (position: Dim, none: Dim, combine: Fold['combine']) => {
    const initial = e.size(none);
    const ofRow = folded(context, rows, [key], {
      term: e.select(isHidden, initial, e.size(position)),
      initial,
      combine,
    });
    return ({ first, count }: Block): Dim => {
      const found = code.variable(initial);
      code.repeat(count, (i) =>
        code.assign(found, combine(found, substitute(ofRow, new Map([[row.counter, dim.add(first, i)]])))),
      );
      return code.symbol(found);
    };
  };
  const startOf = bound(key.counter, key.extent, e.min);
  const endOf = bound(dim.add(key.counter, 1), 0, e.max);
  return (block) => {
    const start = startOf(block);
    return { start, length: code.symbol(e.size(dim.sub(endOf(block), start))) };
  };
}
