// Symbolic sizes and addresses as i32 arithmetic.
import type { Atom, Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Assembler } from './assembler.ts';

const steadyPart = (address: Dim, counter: Dim): Dim =>
  dim.fromTerms(
    dim
      .termsOf(address)
      .filter(
        ({ factors }) => factors.length > 0 && !factors.some((atom) => dim.dependsOn(dim.fromAtom(atom), counter)),
      ),
  );

/** Most lists here have one item, and the engine is slow to start a sort. */
const sortedBy = <T>(items: readonly T[], rank: (item: T) => number): readonly T[] =>
  items.length < 2 ? items : items.toSorted((a, b) => rank(a) - rank(b));

export class SizeWriter {
  /** How many loops deep each symbol is bound. */
  readonly depths = new Map<Dim, number>();
  readonly #asm: Assembler;
  readonly #fixed: ReadonlyMap<Dim, Dim>;
  readonly #parameters = new Set<Dim>();
  /** Within an innermost loop: its counter, and a local for each part of an address that it leaves alone. */
  #loop?: { readonly counter: Dim; readonly locals: ReadonlyMap<Dim, number> };

  /** `fixed` gives the symbols that stand for other dims. */
  constructor(asm: Assembler, fixed: ReadonlyMap<Dim, Dim>) {
    this.#asm = asm;
    this.#fixed = fixed;
  }

  /** An atom that is the function's next parameter. */
  declare(parameter: Dim): void {
    this.#asm.local(parameter, 'i32');
    this.#parameters.add(parameter);
  }

  write(size: Dim): void {
    this.#polynomial(this.#resolve(size));
  }

  /** Writes all of an address but the part that can be a load's or a store's own offset, and returns that. */
  address(given: Dim): number {
    const address = this.#resolve(given);
    const constant = dim.termsOf(address).find((term) => term.factors.length === 0)?.coefficient ?? 0;
    // The offset is added without wrapping, so what remains must not be negative.
    const offset = constant > 0 && constant < 2 ** 31 && dim.intervalOf(address)[0] >= constant ? constant : 0;
    const steady = this.#loop ? steadyPart(address, this.#loop.counter) : 0;
    const local = this.#loop?.locals.get(steady);
    if (local === undefined) {
      this.#polynomial(dim.sub(address, offset));
    } else {
      this.#asm.emit('local.get', local);
      const moving = dim.dot([address, offset, steady], [1, -1, -1]);
      if (moving === 0) return offset;
      this.#polynomial(moving);
      this.#asm.emit('i32.add');
    }
    return offset;
  }

  /** Works out, ahead of a loop that binds nothing but `counter`, what it leaves alone: newer engines do not. */
  hoisting(addresses: readonly Dim[], counter: Dim, writeLoop: () => void): void {
    const locals = new Map<Dim, number>();
    for (const steady of new Set(addresses.map((address) => steadyPart(this.#resolve(address), counter)))) {
      if (steady === 0 || dim.asSymbol(steady) || this.#parameters.has(steady)) continue;
      const local = this.#asm.local(steady, 'i32');
      this.#polynomial(steady);
      this.#asm.emit('local.set', local);
      locals.set(steady, local);
    }
    this.#loop = { counter, locals };
    writeLoop();
    this.#loop = undefined;
  }

  #resolve(size: Dim): Dim {
    return this.#fixed.size === 0 ? size : dim.substitute(size, (symbol) => this.#fixed.get(symbol));
  }

  #depthOf(factors: readonly Atom[]): number {
    let deepest = 0;
    for (const atom of factors)
      for (const symbol of dim.symbolsOf(dim.fromAtom(atom))) deepest = Math.max(deepest, this.depths.get(symbol) ?? 0);
    return deepest;
  }

  /** What changes least is summed first, so that the engine can hoist it out of the loops. */
  #polynomial(size: Dim): void {
    const asm = this.#asm;
    const rank = ({ factors }: dim.Term) => (factors.length === 0 ? Infinity : this.#depthOf(factors));
    const terms = sortedBy(dim.termsOf(size), rank);
    if (terms.length === 0) asm.constant('i32', 0);
    for (const [i, { coefficient, factors }] of terms.entries()) {
      const scaled = coefficient !== 1 || factors.length === 0;
      if (scaled) asm.constant('i32', coefficient);
      for (const [j, atom] of sortedBy(factors, (factor) => this.#depthOf([factor])).entries()) {
        this.#atom(atom);
        if (scaled || j > 0) asm.emit('i32.mul');
      }
      if (i > 0) asm.emit('i32.add');
    }
  }

  #atom(atom: Atom): void {
    const asm = this.#asm;
    if (atom.kind === 'symbol' || this.#parameters.has(atom.dim)) {
      asm.access('get', dim.fromAtom(atom), 'i32');
      return;
    }
    if (atom.kind === 'floorDiv') {
      this.#floorDiv(...atom.operands);
      return;
    }
    const [a, b] = atom.operands.map((operand) => {
      const local = asm.borrow('i32');
      this.#polynomial(operand);
      asm.emit('local.tee', local);
      return local;
    });
    asm.emit('local.get', b);
    if (atom.kind === 'broadcast') asm.constant('i32', 1);
    else asm.emit('local.get', a);
    asm.emit({ min: 'i32.gt_s', max: 'i32.lt_s', broadcast: 'i32.eq' }[atom.kind]);
    asm.emit('select');
  }

  #floorDiv(dividend: Dim, divisor: Dim): void {
    const asm = this.#asm;
    this.#polynomial(dividend);
    if (typeof divisor === 'number' && Number.isInteger(Math.log2(divisor))) {
      asm.constant('i32', Math.min(Math.log2(divisor), 31));
      asm.emit('i32.shr_s');
    } else if (typeof divisor === 'number' && dim.provedAtMost(0, dividend)) {
      asm.constant('i32', divisor);
      asm.emit('i32.div_u');
    } else {
      // Exact for 32 bits, and unlike integer division it rounds down and never traps.
      asm.emit('f64.convert_i32_s');
      this.#polynomial(divisor);
      for (const name of ['f64.convert_i32_s', 'f64.div', 'f64.floor', 'i32.trunc_sat_f64_s']) asm.emit(name);
    }
  }
}
