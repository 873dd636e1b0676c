// Makes a program that profiles itself. It adds up its kernels' time and work in float64 tallies in its header, and on
// request it runs a probe in place of the model.
import { getOrInsert } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import type { Arithmetic } from '../../loop-ir/arithmetic.ts';
import { type Block, Code, type Statement } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import type { KernelScheduler } from '../fuse/kernel.ts';
import type { Header } from '../memory/header.ts';
import type { WeightLayout } from '../memory/plan.ts';
import { probeArithmetic, probeReading, sumsOf } from './probes.ts';
import { workOf } from './work.ts';

/** Tallies, by their index among the header's float64. A lap runs from one reading of the clock to the next. */
export interface Laps {
  readonly milliseconds: number;
  readonly count: number;
}

/** The tallies of one fused kernel. */
export interface WorkTallies {
  readonly label: string;
  readonly arithmetic: string;
  readonly runs: number;
  readonly multiplyAdds: number;
  readonly weightBytes: number;
}

/** While the cell `steps` is above zero, `run` takes that many steps of the probe that the cell `probe` names. */
export interface Probes {
  readonly cells: { readonly probe: number; readonly steps: number; readonly bytes: number };
  /** The probe that reads as many of the weights as the cell `bytes` says. */
  readonly reading: number;
  readonly arithmetic: ReadonlyMap<string, { readonly probe: number; readonly multiplyAdds: number }>;
}

/** Where the caller finds what a program measures. */
export interface ProfileLayout {
  /** By the label of the kernel that ends them. */
  readonly laps: ReadonlyMap<string, Laps>;
  /** Laps in which nothing is done, which show what reading the clock costs. */
  readonly idle: Laps;
  readonly work: readonly WorkTallies[];
  readonly probes: Probes;
}

const TALLIES: Buffer = { dtype: 'float64', address: 0 };
const IDLE_LAPS = 16;
const READING = 0;

const tallyAt = (index: number) => ({ buffer: TALLIES, index });
const wide = (size: Dim): Expr => e.cast(e.size(size), 'float64');

function addTo(code: Code, tally: number, amount: e.Term): void {
  code.store(tallyAt(tally), e.add(e.load(tallyAt(tally)), amount));
}

export class Profiler {
  readonly #header: Header;
  readonly #machine: Machine;
  readonly #laps = new Map<string, Laps>();
  readonly #work: WorkTallies[] = [];
  readonly #arithmetic = new Set<Arithmetic>();
  readonly #now = e.variable('float64');
  readonly #since: number;
  readonly #idle: Laps;
  readonly #cells: Probes['cells'];
  readonly #scratch: number;

  constructor(header: Header, machine: Machine) {
    this.#header = header;
    this.#machine = machine;
    this.#since = this.#newTally();
    this.#idle = this.#newLaps();
    this.#cells = { probe: header.take(), steps: header.take(), bytes: header.take() };
    this.#scratch = 4 * header.take(sumsOf(machine) * machine.lanes);
  }

  /** The same scheduler, whose kernels count their work. */
  counting(scheduler: KernelScheduler, code: Code): KernelScheduler {
    const count: KernelScheduler['schedule'] = (kernel) => {
      scheduler.schedule(kernel);
      const work = workOf(kernel);
      if (!work) return;
      const tallies = { runs: this.#newTally(), multiplyAdds: this.#newTally(), weightBytes: this.#newTally() };
      this.#work.push({ label: code.label, arithmetic: work.arithmetic.name, ...tallies });
      this.#arithmetic.add(work.arithmetic);
      addTo(code, tallies.runs, 1);
      addTo(code, tallies.multiplyAdds, work.multiplyAdds.map(wide).reduce(e.mul));
      addTo(code, tallies.weightBytes, wide(work.weightBytes));
    };
    return { ...scheduler, schedule: count };
  }

  /** The same statements, with a lap that ends after each kernel. It takes the last of the header's cells. */
  timed(block: Block): Block {
    const start = new Code();
    start.store(tallyAt(this.#since), e.clock());
    start.repeat(IDLE_LAPS, () => this.#endLap(start, this.#idle));
    return [...start.statements, ...this.#withLaps(block)];
  }

  /** What `run` does: a probe, or else `model`. */
  finish(model: Block, weights: WeightLayout): { run: Block; profile: ProfileLayout } {
    const code = new Code();
    const cells = this.#cells;
    const steps = code.symbol(this.#header.read(cells.steps));
    const when = (probe: number, build: () => void) => code.if(e.eq(this.#header.read(cells.probe), probe), build);
    // It lies at the start of them all.
    const [first] = weights.offsets.keys();
    const bytes = code.symbol(e.min(this.#header.read(cells.bytes), Math.min(weights.bytes, 2 ** 30)));
    if (first) when(READING, () => probeReading(code, this.#machine, this.#scratch, first, bytes, steps));
    const arithmetic = new Map<string, { probe: number; multiplyAdds: number }>();
    for (const kind of this.#arithmetic) {
      const probe = READING + 1 + arithmetic.size;
      when(probe, () => {
        const multiplyAdds = probeArithmetic(code, this.#machine, this.#scratch, kind, steps);
        arithmetic.set(kind.name, { probe, multiplyAdds });
      });
    }
    const condition = e.lt(0, this.#header.read(cells.steps));
    return {
      run: [{ kind: 'if', condition, body: code.statements, otherwise: model }],
      profile: {
        laps: this.#laps,
        idle: this.#idle,
        work: this.#work,
        probes: { cells, reading: READING, arithmetic },
      },
    };
  }

  #withLaps(block: Block): Block {
    return block.flatMap((statement): Statement[] => {
      if (statement.kind === 'if')
        return [{ ...statement, body: this.#withLaps(statement.body), otherwise: this.#withLaps(statement.otherwise) }];
      if (statement.kind !== 'kernel')
        return ['body' in statement ? { ...statement, body: this.#withLaps(statement.body) } : statement];
      const code = new Code();
      const laps = getOrInsert(this.#laps, statement.label, () => this.#newLaps());
      this.#endLap(code, laps);
      return [statement, ...code.statements];
    });
  }

  #endLap(code: Code, { milliseconds, count }: Laps): void {
    code.assign(this.#now, e.clock());
    addTo(code, milliseconds, e.sub(this.#now, e.load(tallyAt(this.#since))));
    addTo(code, count, 1);
    code.store(tallyAt(this.#since), this.#now);
  }

  #newLaps(): Laps {
    return { milliseconds: this.#newTally(), count: this.#newTally() };
  }

  #newTally(): number {
    // A float64 starts at an even cell.
    this.#header.take(this.#header.cells % 2);
    return this.#header.take(2) / 2;
  }
}
