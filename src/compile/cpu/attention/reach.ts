// Which keys a block of queries can skip. It is found from the mask's values, so it does not matter how a mask is
// made, or whether it hides with -inf or with -10000.
//
// A score's bias is what it would be if the dot product were zero. The sizes of the queries and keys bound how far a
// score can be from that. A key whose bias is far enough below the row's greatest has a weight of exactly zero, and can
// be left out unless its value is NaN or infinite. A row whose keys are all hidden alike has none such, and keeps them.
import type { DType } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Access, Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { dimsOf, nodesOf, substitute } from '../../../loop-ir/transform.ts';
import {
  type AttentionKernel,
  type Axis,
  axesOver,
  countersOf,
  extentsOf,
  type Fold,
  keyAxisOf,
  withRole,
} from '../../fuse/kernel.ts';
import { accessAt, denseView, type View } from '../../memory/view.ts';
import type { KernelContext } from '../context.ts';
import { emitReduction } from '../reduce.ts';
import { type Block, forEachPoint, type Span } from './stages.ts';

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

/** Memory for one number at each position on some axes. */
function oneForEach({ memory }: KernelContext, axes: readonly Axis[], dtype: DType): Access {
  const shape = extentsOf(axes);
  return accessAt(denseView(memory.allocate(dtype, shape), shape), countersOf(axes));
}

function emitFold(context: KernelContext, axes: readonly Axis[], expression: Fold, target: Access): void {
  const accumulator = e.variable(target.buffer.dtype);
  emitReduction(context, { kind: 'reduce', axes, expression, epilogue: { accumulator, value: accumulator, target } });
}

/** Adds a kernel for the greatest magnitude in a view, or NaN. */
function peakOf(context: KernelContext, view: View, shape: readonly Dim[]): Expr {
  const axes = axesOver(
    shape.map((extent, axis) => (view.strides[axis] === 0 ? dim.min(extent, 1) : extent)),
    'reduce',
  );
  const term = e.abs(e.load(accessAt(view, countersOf(axes))));
  const peak = oneForEach(context, [], 'float32');
  context.code.kernel('reduce', () => emitFold(context, axes, { term, initial: float(0), combine: e.max }, peak));
  return e.load(peak);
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
  const top = oneForEach(context, rows, 'float32');
  const first = oneForEach(context, rows, 'int32');
  const end = oneForEach(context, rows, 'int32');
  const overKeys = (fold: Fold, target: Access) => emitFold(context, [{ ...key, role: 'reduce' }], fold, target);
  code.kernel('reduce', () =>
    forEachPoint(code, rows, () => {
      overKeys({ term: bias, initial: float(-Infinity), combine: e.atLeast }, top);
      const least = code.variable(e.sub(e.load(top), e.addProduct(margin, e.mul(e.abs(e.load(top)), ROUNDING))));
      const isHidden = e.and(e.lt(bias, least), weightless);
      const bound = (position: Dim, none: Dim, combine: Fold['combine']): Fold => ({
        term: e.select(isHidden, e.size(none), e.size(position)),
        initial: e.size(none),
        combine,
      });
      overKeys(bound(key.counter, key.extent, e.min), first);
      overKeys(bound(dim.add(key.counter, 1), 0, e.max), end);
    }),
  );

  return (block) => {
    const ofBlock = (ofRow: Access, none: Dim, combine: Fold['combine']): Dim => {
      const found = code.variable(e.size(none));
      const ofQuery = (i: Dim) => substitute(e.load(ofRow), new Map([[row.counter, dim.add(block.first, i)]]));
      code.repeat(block.count, (i) => code.assign(found, combine(found, ofQuery(i))));
      return code.symbol(found);
    };
    const start = ofBlock(first, key.extent, e.min);
    return { start, length: code.symbol(e.size(dim.sub(ofBlock(end, 0, e.max), start))) };
  };
}
