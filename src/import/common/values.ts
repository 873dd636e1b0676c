import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import type { Value } from '../../ir/graph.ts';

/** Thrown on reading the result of a node that could not be imported. Its obstacle is on record already. */
export class Blocked extends Error {
  /** Under `keepBlocked`, the result of the `Unread` node in its place. */
  standIn?: Value;
}

/** What `read` gives, or the mark that stops it. */
export function orMark<T>(read: () => T): T | Blocked {
  try {
    return read();
  } catch (error) {
    if (error instanceof Blocked) return error;
    throw error;
  }
}

/** The values that a source graph's names stand for. A nested table sees the names of the outer ones. */
export class ValueTable<Key = string, Entry = Value> {
  readonly #entries = new Map<Key, Entry | Blocked>();
  readonly #outer?: ValueTable<Key, Entry>;

  constructor(outer?: ValueTable<Key, Entry>) {
    this.#outer = outer;
  }

  has(key: Key): boolean {
    return this.#entries.has(key) || Boolean(this.#outer?.has(key));
  }

  get(key: Key): Entry {
    const entry = this.peek(key);
    if (entry instanceof Blocked) throw entry;
    return entry ?? fail('invalid-model', `'${key}' is used, and nothing before it makes it`);
  }

  /** Whatever the name stands for, without complaint. */
  peek(key: Key): Entry | Blocked | undefined {
    return this.#entries.get(key) ?? this.#outer?.peek(key);
  }

  set(key: Key, entry: Entry): void {
    this.#entries.set(key, entry);
  }

  /** Marks a result of a node that failed, so that its users are passed over without errors of their own. */
  block(key: Key, mark = new Blocked()): void {
    this.#entries.set(key, mark);
  }
}

/** An operand that has to be known ahead of time. `what` names it: "the axis". */
export function requireConstant(value: Value, what: string): Tensor {
  const hint = `If it is an input, give its value with ${option('pins', { NAME: 'VALUE' })}. If it follows from shapes, give them with ${option('shapes')}.`;
  return (
    evaluateConstant(value) ??
    fail('needs-constant', `${what} must be a constant, and depends on the model's inputs`, { hint })
  );
}

export const requireNumbers = (value: Value, what: string): number[] =>
  Array.from(requireConstant(value, what).values(), Number);

export const requireNumber = (value: Value, what: string): number => Number(requireConstant(value, what).item());
