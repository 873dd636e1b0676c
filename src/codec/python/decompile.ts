// Turns a function without branches into a list of steps, which is the same whichever Python compiled it.
//
//   lambda x: K.sum(x, axis=1)      0 variable x    2 attribute sum of 1    4 call 2 with 0 and 3, the last as `axis`
//                                   1 global K      3 constant 1
import { range } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { type Instruction, instructionsIn } from './instructions.ts';
import { type Code, type Constant, damaged, unmarshalCode } from './marshal.ts';
import { MINORS } from './opcode-table.ts';

type Action =
  | { readonly kind: 'constant'; readonly value: Constant }
  /** A `variable` is a parameter, or one of the closure's. */
  | { readonly kind: 'variable' | 'global' | 'module' | 'attribute'; readonly name: string }
  /** As Python writes it, with one operand or two: `-`, `+=`, `<`, and `[]` for a subscript. */
  | { readonly kind: 'operator'; readonly symbol: string }
  /** Of the first operand. The last of the others have the `keywords`. */
  | { readonly kind: 'call'; readonly keywords: readonly string[] }
  /** One of the `count` items into which the operand is unpacked. */
  | { readonly kind: 'item'; readonly index: number; readonly count: number }
  /** A `sequence` is a tuple or a list of the operands, and a `chain` one of their items. */
  | { readonly kind: 'sequence' | 'chain' | 'slice' };

/** The operands are the numbers of earlier steps. */
export type Step = Action & { readonly operands: readonly number[] };

export interface PythonFunction {
  /** Those that may be given by position. */
  readonly parameters: readonly string[];
  readonly keywordOnly: readonly string[];
  readonly free: readonly string[];
  readonly steps: readonly Step[];
  readonly result: number;
}

/** In the order in which BINARY_OP numbers them, by the names that their own instructions had before. */
const ARITHMETIC = new Map(
  Object.entries({
    ADD: '+',
    AND: '&',
    FLOOR_DIVIDE: '//',
    LSHIFT: '<<',
    MATRIX_MULTIPLY: '@',
    MULTIPLY: '*',
    MODULO: '%',
    OR: '|',
    POWER: '**',
    RSHIFT: '>>',
    SUBTRACT: '-',
    TRUE_DIVIDE: '/',
    XOR: '^',
  }),
);
const BINARY_OPS = [...ARITHMETIC.values(), ...[...ARITHMETIC.values()].map((symbol) => `${symbol}=`), '[]'];
const COMPARISONS = ['<', '<=', '==', '!=', '>', '>='];
/** What LOAD_COMMON_CONSTANT loads, after seven classes and functions. */
const COMMON_CONSTANTS = [...range(7).map(() => undefined), null, '', true, false, -1n];
/** Python unpacks into as many names as a line spells out. */
const MAX_UNPACKED = 255;

const refuse = (name: string): never => fail('unsupported', name);

const entry = <T>(table: readonly T[], index: number): T => (index in table ? table[index] : damaged());

/** Follows the stack. The markers that Python pushes beside a callee are left out, since they only speed up methods. */
class Decompiler {
  readonly steps: Step[] = [];
  readonly #code: Code;
  readonly #minor: number;
  readonly #stack: number[] = [];
  readonly #assigned = new Map<string, number>();
  /** For the next CALL. */
  #keywords: readonly string[] = [];

  constructor(code: Code, minor: number) {
    this.#code = code;
    this.#minor = minor;
  }

  #pop(count: number): number[] {
    return count > this.#stack.length ? damaged() : this.#stack.splice(this.#stack.length - count);
  }

  #push(action: Action, operands: readonly number[] = []): void {
    this.#stack.push(this.steps.push({ ...action, operands }) - 1);
  }

  #popConstant(): Constant {
    const step = this.steps[this.#pop(1)[0]];
    return step.kind === 'constant' ? step.value : damaged();
  }

  #load(name: string): void {
    const assigned = this.#assigned.get(name);
    if (assigned === undefined) this.#push({ kind: 'variable', name });
    else this.#stack.push(assigned);
  }

  #store(name: string): void {
    this.#assigned.set(name, this.#pop(1)[0]);
  }

  #operator(symbol: string, count = 2): void {
    this.#push({ kind: 'operator', symbol }, this.#pop(count));
  }

  #call(count: number, keywords: Constant = []): void {
    const areNames =
      Array.isArray(keywords) && keywords.length <= count && keywords.every((k) => typeof k === 'string');
    this.#push({ kind: 'call', keywords: areNames ? keywords : damaged() }, this.#pop(count + 1));
  }

  /** Python 3.5 pushes each keyword before its value. */
  #callWithPairs(positional: number, pairs: number): void {
    const named = range(pairs).map(() => ({ value: this.#pop(1)[0], keyword: this.#popConstant() }));
    named.reverse();
    this.#stack.push(...named.map(({ value }) => value));
    this.#call(
      positional + pairs,
      named.map(({ keyword }) => keyword),
    );
  }

  /** `import a.b` gives the package, and `from a.b import c` the module. */
  #import(path: string): void {
    const isFrom = this.#popConstant() !== null;
    if (this.#popConstant() !== 0n) refuse('a relative IMPORT_NAME');
    this.#push({ kind: 'module', name: isFrom ? path : path.split('.')[0] });
  }

  /** Puts the topmost entries back in this order, which may repeat them. */
  #shuffle(count: number, order: (entries: number[]) => number[]): void {
    for (const step of order(this.#pop(count || damaged()))) this.#stack.push(step);
  }

  /** Gives the result once the function returns. */
  follow({ name, argument }: Instruction): number | undefined {
    if (name === 'RETURN_CONST') this.#apply({ name: 'LOAD_CONST', argument });
    if (name.startsWith('RETURN_') && name !== 'RETURN_GENERATOR')
      return this.#stack.length === 1 ? this.#stack[0] : damaged();
    this.#apply({ name: name.replace(/_BORROW|_CHECK$/g, ''), argument });
    return undefined;
  }

  #apply({ name, argument }: Instruction): unknown {
    const { constants, names, locals, cells } = this.#code;
    const minor = this.#minor;
    // Later versions keep flags in the low bits of some arguments.
    const nameAt = (flags: number) => entry(names, argument >> flags);
    const [, form, operation = ''] = /^(BINARY|INPLACE)_(.*)/.exec(name) ?? [];
    const symbol = ARITHMETIC.get(operation);
    if (symbol) return this.#operator(form === 'INPLACE' ? `${symbol}=` : symbol);
    switch (name) {
      case 'NOP':
      case 'RESUME':
      case 'COPY_FREE_VARS':
      case 'PUSH_NULL':
      case 'PRECALL':
        return undefined;
      case 'LOAD_CONST':
        return this.#push({ kind: 'constant', value: entry(constants, argument) });
      case 'LOAD_SMALL_INT':
        return this.#push({ kind: 'constant', value: BigInt(argument) });
      case 'LOAD_COMMON_CONSTANT': {
        const value = COMMON_CONSTANTS[argument];
        return value === undefined ? refuse(name) : this.#push({ kind: 'constant', value });
      }
      case 'LOAD_FAST':
        return this.#load(entry(locals, argument));
      case 'LOAD_DEREF':
        return this.#load(entry(cells, argument));
      case 'STORE_FAST':
        return this.#store(entry(locals, argument));
      case 'LOAD_FAST_LOAD_FAST':
      case 'STORE_FAST_LOAD_FAST':
      case 'STORE_FAST_STORE_FAST': {
        const [first, second] = name.split(/(?<=FAST)_/);
        this.#apply({ name: first, argument: argument >> 4 });
        return this.#apply({ name: second, argument: argument & 15 });
      }
      case 'LOAD_GLOBAL':
        return this.#push({ kind: 'global', name: nameAt(minor >= 11 ? 1 : 0) });
      case 'LOAD_ATTR':
      case 'LOAD_METHOD':
        return this.#push({ kind: 'attribute', name: nameAt(minor >= 12 ? 1 : 0) }, this.#pop(1));
      case 'IMPORT_NAME':
        return this.#import(nameAt(minor >= 15 ? 2 : 0));
      case 'IMPORT_FROM':
        this.#apply({ name: 'COPY', argument: 1 });
        return this.#push({ kind: 'attribute', name: nameAt(0) }, this.#pop(1));
      case 'BINARY_OP':
        return this.#operator(entry(BINARY_OPS, argument));
      case 'BINARY_SUBSCR':
        return this.#operator('[]');
      case 'BINARY_SLICE':
        this.#push({ kind: 'slice' }, this.#pop(2));
        return this.#operator('[]');
      case 'COMPARE_OP':
        return this.#operator(COMPARISONS[argument >> (minor >= 13 ? 5 : minor >= 12 ? 4 : 0)] ?? refuse(name));
      case 'UNARY_NEGATIVE':
        return this.#operator('-', 1);
      case 'UNARY_INVERT':
        return this.#operator('~', 1);
      case 'BUILD_SLICE':
        return this.#push({ kind: 'slice' }, this.#pop(argument === 3 ? 3 : 2));
      case 'BUILD_TUPLE':
      case 'BUILD_LIST':
        return this.#push({ kind: 'sequence' }, this.#pop(argument));
      case 'BUILD_TUPLE_UNPACK':
      case 'BUILD_LIST_UNPACK':
        return this.#push({ kind: 'chain' }, this.#pop(argument));
      case 'LIST_APPEND':
      case 'LIST_EXTEND':
        if (argument !== 1) refuse(name);
        if (name === 'LIST_APPEND') this.#push({ kind: 'sequence' }, this.#pop(1));
        return this.#push({ kind: 'chain' }, this.#pop(2));
      case 'LIST_TO_TUPLE':
        return this.#push({ kind: 'chain' }, this.#pop(1));
      case 'CALL_INTRINSIC_1':
        return argument === 6 ? this.#apply({ name: 'LIST_TO_TUPLE', argument }) : refuse(name);
      case 'UNPACK_SEQUENCE': {
        const operands = this.#pop(1);
        const count = argument > MAX_UNPACKED ? refuse(name) : argument;
        for (const index of range(count).reverse()) this.#push({ kind: 'item', index, count }, operands);
        return undefined;
      }
      case 'CALL_FUNCTION':
      case 'CALL_METHOD':
        return minor > 5 ? this.#call(argument) : this.#callWithPairs(argument & 255, (argument >> 8) & 255);
      case 'CALL_FUNCTION_KW':
      case 'CALL_KW':
        return minor > 5 ? this.#call(argument, this.#popConstant()) : refuse(name);
      case 'KW_NAMES':
        this.#keywords = entry(constants, argument) as readonly string[];
        return undefined;
      case 'CALL':
        this.#call(argument, this.#keywords);
        this.#keywords = [];
        return undefined;
      case 'POP_TOP':
        return this.#pop(1);
      case 'DUP_TOP':
      case 'COPY':
        return this.#shuffle(name === 'COPY' ? argument : 1, (entries) => [...entries, entries[0]]);
      case 'ROT_TWO':
      case 'ROT_THREE':
        return this.#shuffle(name === 'ROT_TWO' ? 2 : 3, (entries) => [...entries.splice(-1), ...entries]);
      case 'SWAP':
        return this.#shuffle(argument, (entries) => entries.with(0, entries[argument - 1]).with(-1, entries[0]));
      // It comes only within a `try`, so this is the LIST_EXTEND of a later version.
      case 'CALL_FINALLY':
        return damaged();
      default:
        return refuse(name);
    }
  }
}

/** A function as one version reads it, or else the instruction that stopped us. Absent if it cannot be that version's. */
function readAs(bytes: Uint8Array, minor: number): PythonFunction | string | undefined {
  try {
    const code = unmarshalCode(bytes, minor);
    const { locals, positional, keywordOnly, free } = code;
    const decompiler = new Decompiler(code, minor);
    for (const instruction of instructionsIn(code.bytecode, minor)) {
      const result = decompiler.follow(instruction);
      if (result === undefined) continue;
      const parameters = locals.slice(0, positional);
      const named = locals.slice(positional, positional + keywordOnly);
      return { parameters, keywordOnly: named, free, steps: decompiler.steps, result };
    }
    return undefined;
  } catch (error) {
    if (isError(error, 'invalid-model')) return undefined;
    if (isError(error, 'unsupported')) return error.reason;
    throw error;
  }
}

/** The steps as text. A tuple is loaded by the same index in every version, and may be vast if it is written out. */
const outline = ({ steps, result }: PythonFunction) =>
  JSON.stringify([steps, result], (key, item) =>
    key === 'value' ? (typeof item === 'object' ? Boolean(item) : String(item)) : item,
  );

/** Reads a marshalled function as each version of Python would. Those that can have written it must agree. */
export function decompile(bytes: Uint8Array): PythonFunction {
  const readings = MINORS.flatMap((minor) => readAs(bytes, minor) ?? []);
  const functions = readings.filter((reading) => typeof reading !== 'string');
  const stops = new Set(readings.filter((reading) => typeof reading === 'string'));
  if (readings.length === 0)
    fail('unsupported', `its function is damaged, or is not from Python 3.${MINORS[0]} to 3.${MINORS.at(-1)}`);
  if (stops.size > 0)
    fail('unsupported', `its function has the instruction ${[...stops].join(' or ')}, which is not supported`);
  if (new Set(functions.map(outline)).size > 1)
    fail('unsupported', 'its function depends on which Python wrote it, and the file does not say');
  return functions[0];
}
