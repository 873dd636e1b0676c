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

const USUAL: Limits = {};
let inForce = USUAL;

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

/** Runs synchronous work under limits. Work that gives none of its own stays under those of the work around it. */
export function withLimits<T>(limits: Limits | undefined, work: () => T): T {
  const outer = inForce;
  inForce = limits ? checked(limits) : outer;
  try {
    return work();
  } finally {
    inForce = outer;
  }
}

/** Resolves in a task of its own, under these limits. The task after it takes them away. */
function enter(limits: Limits): Promise<void> {
  // Messages, since timers are slowed in a hidden tab and stopped by test frameworks.
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = ({ data: isEntering }) => {
      inForce = isEntering ? limits : USUAL;
      if (isEntering) resolve();
      else port1.close();
    };
    port2.postMessage(true);
    port2.postMessage(false);
  });
}

/** Gives what a promise gives, with the limits of the call that waited for it back in force. */
export type Resume = <T>(waiting: Promise<T>) => Promise<T>;

/**
 * The same for work that awaits, which must pass through `resume` whatever waits for the outside: a file, say.
 * All else that it awaits takes only microtasks. So work with limits of its own has each of its tasks to itself,
 * and whatever runs between them has the usual limits.
 */
export async function withLimitsAsync<T>(limits: Limits | undefined, work: (resume: Resume) => Promise<T>): Promise<T> {
  const own = limits && Object.keys(limits).length > 0 ? { ...checked(limits) } : USUAL;
  const restore = () => (inForce === own ? undefined : enter(own));
  try {
    await restore();
    return await work((waiting) => waiting.finally(restore));
  } finally {
    // The caller goes on in this same task.
    if (inForce === own) inForce = USUAL;
  }
}
