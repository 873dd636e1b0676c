// The template for a map and for a reduction. A team of threads makes one result, or a vector of neighbouring ones. Each
// of them folds a share of the terms, and the first gathers the shares through workgroup memory.
import { permute, range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { unflatten } from '../../loop-ir/indices.ts';
import { type Bindings, dimsOf, loadsOf, nodesOf, substitute } from '../../loop-ir/transform.ts';
import { fitsLanes, type Lanes, lanesOf, throughInt32, vectorize, vectorPart } from '../../loop-ir/vectorize.ts';
import { emitEpilogue, indicesOf } from '../cpu/epilogue.ts';
import { at, type Loop, loopsOver } from '../cpu/loops.ts';
import { type Axis, countersOf, extentsOf, type Fold, type MapKernel, type ReduceKernel } from '../fuse/kernel.ts';
import { naturalOrder, orderOf } from '../memory/view.ts';
import { GROUP_SIZE, isMultiple, LANES, pointOn, type Task, typical, type Workgroup } from './workgroup.ts';

export type FoldKernel = MapKernel | ReduceKernel;

/** A thread with fewer terms than this would spend its time on sharing. Within one workgroup it would otherwise be idle. */
const LEAST_SHARE = 32;
const LEAST_SHARE_ALONE = 4;
/** So many neighbours read one line of the cache together. */
const LINE_THREADS = 8;
const MAX_UNROLLED = 9;

/** The axes along which a kernel has results, from the outermost in memory to the innermost. */
export function resultAxes({ axes, epilogue }: Pick<FoldKernel, 'axes' | 'epilogue'>): Axis[] {
  const kept = axes.filter(({ role, extent }) => role !== 'reduce' && extent !== 1);
  return permute(kept, orderOf(kept.map(({ counter }) => dim.slopeOf(epilogue.target.index, counter) ?? 0)));
}

/** Whether the terms of neighbouring results lie side by side, or are the same. */
function loadsVectors(term: Expr, loop: Loop, lanes: Lanes): boolean {
  const first = dim.mul(dim.fresh(), LANES);
  const loads = loadsOf(substitute(term, at(new Map(), loop, dim.add(first, lanes.symbol))));
  return loads.every(({ index }) => [0, 1].includes(dim.slopeOf(index, lanes.symbol) as number));
}

class FoldTask implements Task {
  readonly groups: Dim;
  readonly #workgroup: Workgroup;
  readonly #kernel: FoldKernel;
  readonly #results: Loop[];
  readonly #terms: Loop[];
  readonly #lanes: Lanes | undefined;
  /** The results' shape, with the last axis counted in vectors. */
  readonly #shape: Dim[];
  readonly #team: number;
  /** Whether neighbouring terms lie side by side, so that a team should be neighbouring threads. */
  readonly #isAlong: boolean;

  constructor(workgroup: Workgroup, kernel: FoldKernel) {
    const term = kernel.kind === 'reduce' ? kernel.expression.term : undefined;
    const inTerm = term ? dimsOf(term) : [];
    const folded = kernel.axes.filter(({ role }) => role === 'reduce');
    this.#workgroup = workgroup;
    this.#kernel = kernel;
    this.#results = loopsOver(resultAxes(kernel), [...inTerm, ...indicesOf(kernel.epilogue)]);
    this.#terms = term ? loopsOver(permute(folded, naturalOrder(term, countersOf(folded))), inTerm) : [];
    this.#lanes = this.#chooseLanes(term);
    const extents = extentsOf(this.#results);
    this.#shape = this.#lanes ? extents.with(-1, dim.floorDiv(extents[extents.length - 1], LANES)) : [...extents];
    const last = this.#terms.at(-1)?.counter ?? 0;
    this.#isAlong = term !== undefined && loadsOf(term).some(({ index }) => dim.slopeOf(index, last) === 1);
    this.#team = this.#chooseTeam();
    this.groups = dim.ceilDiv(dim.product(this.#shape), workgroup.size / this.#team);
  }

  readonly run = (group: Dim): void => {
    const workgroup = this.#workgroup;
    const { code, thread, size } = workgroup;
    const kernel = this.#kernel;
    const team = this.#team;
    const teams = size / team;
    const [own, member] = this.#isAlong ? unflatten(thread, [teams, team]) : unflatten(thread, [team, teams]).reverse();
    const position = dim.add(dim.mul(group, teams), own);
    const point = this.#pointAt(position);
    const whereInside = (build: () => void) => workgroup.ifBelow(position, dim.product(this.#shape), build);
    const finish = (total?: Expr) => emitEpilogue(code, kernel.epilogue, point, total, this.#lanes);
    if (kernel.kind === 'map') return whereInside(finish);

    const { initial, combine } = kernel.expression;
    const width = this.#lanes?.width ?? 1;
    const total = code.variable(e.splat(initial, width));
    whereInside(() => {
      this.#foldShare(kernel.expression, total, point, member);
      if (team === 1) finish(total);
    });
    if (team === 1) return;

    const buffer = workgroup.local('workgroup', `shares of ${width}`, initial.dtype, size * width);
    const shareOf = (owner: Dim) => ({ buffer, index: dim.mul(owner, width) });
    code.store(shareOf(thread), total);
    code.barrier('workgroup');
    code.if(e.eq(e.size(member), 0), () =>
      whereInside(() => {
        code.repeat(team - 1, (i) => {
          const other = dim.add(thread, dim.mul(dim.add(i, 1), this.#isAlong ? 1 : teams));
          code.assign(total, combine(total, e.load(shareOf(other), width)));
        });
        finish(total);
      }),
    );
    if (workgroup.isAlone && this.groups !== 1) code.barrier('workgroup');
  };

  #chooseLanes(term: Expr | undefined): Lanes | undefined {
    const last = this.#results.at(-1);
    const { value, target } = this.#kernel.epilogue;
    // Each lane would have a copy of all that long code.
    const hasFloat64 = nodesOf(value, term ?? value).some(({ dtype }) => dtype === 'float64');
    if (!last || !isMultiple(last.extent, LANES) || hasFloat64) return undefined;
    const lanes = lanesOf(this.#workgroup.machine);
    if (term) return fitsLanes(term.dtype) && loadsVectors(term, last, lanes) ? lanes : undefined;
    return vectorPart(throughInt32(value)) && dim.slopeOf(target.index, last.counter) === 1 ? lanes : undefined;
  }

  #chooseTeam(): number {
    const { parallelism, isAlone } = this.#workgroup;
    const terms = typical(dim.product(extentsOf(this.#terms)));
    const wanted = parallelism / Math.max(typical(dim.product(this.#shape)), 1);
    const least = this.#isAlong && !isAlone && terms >= GROUP_SIZE ? LINE_THREADS : 1;
    const threads = Math.min(Math.max(wanted, least), terms / (isAlone ? LEAST_SHARE_ALONE : LEAST_SHARE), GROUP_SIZE);
    return 2 ** Math.floor(Math.log2(Math.max(threads, 1)));
  }

  #pointAt(position: Dim): Bindings {
    const index = this.#workgroup.indexOf(position, this.#shape);
    const lanes = this.#lanes;
    const inLanes = lanes && dim.add(dim.mul(index[index.length - 1], LANES), lanes.symbol);
    return pointOn(this.#results, inLanes ? index.with(-1, inLanes) : index);
  }

  /** A member of a team takes every so many terms, from its own number on. */
  #foldShare({ term, combine }: Fold, total: e.Variable, point: Bindings, member: Dim): void {
    const workgroup = this.#workgroup;
    const { code } = workgroup;
    const extents = extentsOf(this.#terms);
    const count = dim.product(extents);
    const take = (index: readonly Dim[]) => {
      const own = substitute(term, pointOn(this.#terms, index, point));
      code.assign(total, combine(total, this.#lanes ? vectorize(own, this.#lanes) : own));
    };
    if (this.#team > 1)
      code.repeat(dim.ceilDiv(dim.sub(count, member), this.#team), (i) =>
        take(workgroup.indexOf(dim.add(dim.mul(i, this.#team), member), extents)),
      );
    else if (typeof count === 'number' && count <= MAX_UNROLLED)
      for (const i of range(count)) take(unflatten(i, extents));
    else code.forEach(extents, take);
  }
}

export const foldTask = (workgroup: Workgroup, kernel: FoldKernel): Task => new FoldTask(workgroup, kernel);
