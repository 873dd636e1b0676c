// Outside kernels, a few quotients, minima and broadcasts of sizes come up in nearly every statement. Each is given a
// symbol, and worked out once, which halves the code of a model with open shapes.
import { getOrInsert } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, type Statement } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { parametersOf } from '../../loop-ir/parameters.ts';
import { substitute } from '../../loop-ir/transform.ts';

const NO_BINDINGS = new Map<Dim, Dim>();

class Namer {
  /** The calls whose symbols hold their values at this point of the program. */
  readonly #known = new Map<dim.DimCall, Dim>();
  /** By each symbol that they depend on. */
  readonly #dependents = new Map<Dim, dim.DimCall[]>();
  #open = { statements: [] as Statement[], named: [] as dim.DimCall[] };

  block(block: Block): Block {
    const outer = this.#open;
    const open: typeof outer = { statements: [], named: [] };
    this.#open = open;
    for (const statement of block) open.statements.push(this.#statement(statement));
    for (const call of open.named) this.#known.delete(call);
    this.#open = outer;
    return open.statements;
  }

  #statement(statement: Statement): Statement {
    switch (statement.kind) {
      case 'assign':
      case 'store':
        return { ...statement, value: this.#expr(statement.value) };
      case 'bind': {
        const value = this.#expr(statement.value);
        this.#forget(statement);
        return { ...statement, value };
      }
      case 'if':
        return {
          ...statement,
          condition: this.#expr(statement.condition),
          body: this.block(statement.body),
          otherwise: this.block(statement.otherwise),
        };
      case 'repeat':
      case 'while':
        // A step sees what the last one has bound.
        this.#forget(statement);
        return { ...statement, body: this.block(statement.body) };
      case 'kernel':
        return { ...statement, args: parametersOf(statement).sizes.map((size) => this.#size(size)) };
      default:
        return statement;
    }
  }

  /** Drops the calls that depend on a symbol which the statement binds. */
  #forget(statement: Statement): void {
    if (statement.kind === 'bind') {
      for (const call of this.#dependents.get(statement.symbol) ?? []) this.#known.delete(call);
      this.#dependents.delete(statement.symbol);
    } else if (statement.kind !== 'kernel') {
      for (const block of blocksOf(statement)) for (const inner of block) this.#forget(inner);
    }
  }

  #expr(root: Expr): Expr {
    return substitute(root, NO_BINDINGS, (node) => (node.kind === 'size' ? e.size(this.#size(node.dim)) : undefined));
  }

  #size(size: Dim): Dim {
    if (dim.atomsOf(size).every(({ kind }) => kind === 'symbol')) return size;
    const named = (atom: dim.Atom) => (atom.kind === 'symbol' ? atom.dim : this.#call(atom));
    return dim.sum(
      dim.termsOf(size).map(({ coefficient, factors }) => dim.product([coefficient, ...factors.map(named)])),
    );
  }

  #call(call: dim.DimCall): Dim {
    return getOrInsert(this.#known, call, () => {
      const [a, b] = call.operands.map((operand) => this.#size(operand));
      const [min, max] = call.interval;
      const symbol = dim.fresh({ min, max });
      this.#open.statements.push({ kind: 'bind', symbol, value: e.size(dim.CALLS[call.kind](a, b)) });
      this.#open.named.push(call);
      for (const used of dim.symbolsOf(call.dim)) getOrInsert(this.#dependents, used, () => []).push(call);
      return symbol;
    });
  }
}

export const withNamedCalls = (block: Block): Block => new Namer().block(block);
