// What a model may cost. A few bytes can claim an endless graph or tensor, so each such claim is held to a limit.
// Limits belong to a call. They are checked at the very bottom, where a tensor is allocated, so they are put in force
// while that call works, and are not passed down to every codec and operator.
import { fail } from './errors.ts';
import { option } from './option-names.ts';

const LIMITS = {
  tensor: { usual: 2 ** 32, unit: 'bytes' },
  expansion: { usual: 2 ** 28, unit: 'bytes' },
  nodes: { usual: 1_000_000, unit: 'nodes' },
  nesting: { usual: 100, unit: 'levels' },
  folding: { usual: 100_000, unit: 'steps' },
  unrolling: { usual: 500_000, unit: 'nodes' },
};

export type LimitName = keyof typeof LIMITS;
export type Limits = Readonly<Partial<Record<LimitName, number>>>;

export const LIMIT_NAMES = Object.keys(LIMITS) as LimitName[];

let inForce: Limits = {};

export const limitOf = (name: LimitName): number => inForce[name] ?? LIMITS[name].usual;

/** The obstacle of `what`, which is a phrase that an amount completes: "the graph has". */
export function pastLimit(name: LimitName, what: string, amount?: number) {
  const limit = limitOf(name);
  const { unit } = LIMITS[name];
  const reason = `${what} ${amount ?? `more than ${limit}`} ${unit}, which is past the limit '${name}'`;
  return {
    code: 'limit' as const,
    reason: amount === undefined ? reason : `${reason} of ${limit}`,
    hint: `If the model is sound, raise it with ${option('limits', { [name]: 'N' })}.`,
  };
}

/** For an amount that is known at once. */
export function checkLimit(name: LimitName, amount: number, what: string): void {
  if (amount <= limitOf(name)) return;
  const { code, reason, hint } = pastLimit(name, what, amount);
  fail(code, reason, { hint });
}

/** For an amount that is still being counted. */
export function checkCount(name: LimitName, soFar: number, what: string): void {
  if (soFar <= limitOf(name)) return;
  const { code, reason, hint } = pastLimit(name, what);
  fail(code, reason, { hint });
}

/** A level of a model takes up to this many levels of protobuf or JSON. */
const SYNTAX_PER_LEVEL = 4;
/** And this many lie around the outermost graph, and inside the innermost node. */
const SYNTAX_AROUND = 16;

export const checkSyntaxDepth = (depth: number): void =>
  checkCount('nesting', (depth - SYNTAX_AROUND) / SYNTAX_PER_LEVEL, 'the file is nested');

const FREE_EXPANSION = 100;

/** For whatever is stored packed, sparse or as one repeated value. Growth in proportion to the file is free. */
export function checkExpansion(stored: number, size: number, what: string): void {
  if (size > stored * FREE_EXPANSION) checkLimit('expansion', size, `${what} takes ${stored} bytes and expands to`);
}

function checked(limits: Limits): Limits {
  for (const [name, value] of Object.entries(limits)) {
    if (!Object.hasOwn(LIMITS, name))
      fail('usage', `there is no limit '${name}'`, { hint: `The limits are ${LIMIT_NAMES.join(', ')}.` });
    if (value !== undefined && !(value >= 0)) fail('usage', `the limit '${name}' must be a number, and is ${value}`);
  }
  return limits;
}

let depth = 0;

/** Runs synchronous work under limits. Work that gives none of its own stays under those of the work around it. */
export function withLimits<T>(limits: Limits | undefined, work: () => T): T {
  const outer = inForce;
  inForce = limits ? checked(limits) : depth > 0 ? outer : {};
  depth++;
  try {
    return work();
  } finally {
    depth--;
    inForce = outer;
  }
}

/** Gives what a promise gives, with the limits of the call that waited for it back in force. */
export type Resume = <T>(waiting: Promise<T>) => Promise<T>;

let callsUnderWay = 0;

/**
 * The same for work that awaits, which must pass through `resume` whatever waits for the outside: a file, say.
 * Meanwhile other calls run under their own limits. A call that finds another's in force goes on in a task of its own.
 * No call is part-way through its work when a task begins, since all else that it awaits takes only microtasks.
 */
export async function withLimitsAsync<T>(limits: Limits | undefined, work: (resume: Resume) => Promise<T>): Promise<T> {
  const own = checked(limits ?? {});
  let isDone = false;
  const enter = (resolve: () => void) => {
    if (!isDone) inForce = own;
    resolve();
  };
  const restore = () =>
    LIMIT_NAMES.every((name) => own[name] === inForce[name])
      ? undefined
      : new Promise<void>((resolve) => setTimeout(() => enter(resolve)));
  if (callsUnderWay++ === 0) inForce = own;
  try {
    await restore();
    return await work((waiting) => waiting.finally(restore));
  } finally {
    isDone = true;
    if (--callsUnderWay === 0) inForce = {};
  }
}
