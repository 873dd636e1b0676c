// Python's pickles, read as data. A pickle is a program for a stack machine, which names the functions that build its
// objects. None of them is looked up or run: the caller says what each name that it knows stands for.
import { checkRange, dataViewOf, decodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';

/** An int is a `bigint`, a list an array, and a dictionary a `Map`. Any other object is one that a constructor gave. */
export type Pickled = null | boolean | bigint | number | string | object;

export class Tuple<Item = Pickled> {
  readonly items: readonly Item[];

  constructor(items: readonly Item[]) {
    this.items = items;
  }
}

/** An instance of a class that the archive itself defines. */
export class PickledObject {
  readonly className: string;
  state: Pickled = null;

  constructor(className: string) {
    this.className = className;
  }
}

export type Constructor = (...args: Pickled[]) => Pickled;

export interface Vocabulary {
  /** What a qualified name stands for. It fails on any that it does not know. */
  global(name: string): Constructor | Pickled;
  /** What lies outside the pickle. */
  persistent(id: Pickled): Pickled;
}

export const damagedPickle = (what: string): never => fail('invalid-model', `a pickle is damaged: ${what}`);

const NEWLINE = 10;
const STOP = 0x2e;
const MAX_ARGUMENTS = 16;

class Unpickler {
  readonly #bytes: Uint8Array;
  readonly #marks: number[] = [];
  readonly #stack: Pickled[] = [];
  readonly memo = new Map<number, Pickled>();
  #at = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  take(length: number): Uint8Array {
    checkRange(this.#bytes.length, this.#at, length);
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  unsigned(length: number): number {
    return this.take(length).reduceRight((total, byte) => total * 256 + byte, 0);
  }

  signed(length: number): bigint {
    const bits = this.take(length).reduceRight((total, byte) => (total << 8n) + BigInt(byte), 0n);
    return BigInt.asIntN(8 * length, bits);
  }

  line(): string {
    return decodeText(this.take(this.#bytes.indexOf(NEWLINE, this.#at) + 1 - this.#at)).trimEnd();
  }

  push(item: Pickled): void {
    this.#stack.push(item);
  }

  get top(): Pickled {
    return this.#stack.length > 0 ? this.#stack[this.#stack.length - 1] : damagedPickle('its stack is empty');
  }

  pop(count: number): Pickled[] {
    if (count < 0 || count > this.#stack.length) damagedPickle('its stack is empty');
    return this.#stack.splice(this.#stack.length - count);
  }

  mark(): void {
    this.#marks.push(this.#stack.length);
  }

  popToMark(): Pickled[] {
    return this.pop(this.#stack.length - (this.#marks.pop() ?? damagedPickle('a mark is missing')));
  }
}

function append(u: Unpickler, items: readonly Pickled[]): void {
  const list = Array.isArray(u.top) ? u.top : damagedPickle('it appends to what is no list');
  for (const item of items) list.push(item);
}

function setItems(u: Unpickler, items: readonly Pickled[]): void {
  const map = u.top instanceof Map && items.length % 2 === 0 ? u.top : damagedPickle('it fills what is no dictionary');
  for (let i = 0; i < items.length; i += 2) map.set(items[i], items[i + 1]);
}

function construct(u: Unpickler): void {
  const [make, args] = u.pop(2);
  // TorchScript gives an enumeration its value with no tuple around it.
  const items = args instanceof Tuple ? args.items : [args];
  if (typeof make !== 'function' || items.length > MAX_ARGUMENTS) damagedPickle('it calls what is no constructor');
  u.push((make as Constructor)(...items));
}

function build(u: Unpickler): void {
  const [state] = u.pop(1);
  if (u.top instanceof PickledObject) u.top.state = state;
  // The state of an OrderedDict of weights is only the versions of its modules.
  else if (!(u.top instanceof Map)) damagedPickle('it gives a state to what has none');
}

function recall(u: Unpickler, key: number): void {
  const item = u.memo.get(key);
  u.push(item === undefined ? damagedPickle('it recalls what it has not stored') : item);
}

/** Those of protocols 2 to 4 that PyTorch writes, under the names that `pickletools` gives them. */
const OPCODES: Readonly<Record<number, ((u: Unpickler, vocabulary: Vocabulary) => unknown) | undefined>> = {
  128: /* PROTO */ (u) => u.take(1),
  149: /* FRAME */ (u) => u.take(8),
  40: /* MARK */ (u) => u.mark(),
  78: /* NONE */ (u) => u.push(null),
  136: /* NEWTRUE */ (u) => u.push(true),
  137: /* NEWFALSE */ (u) => u.push(false),
  74: /* BININT */ (u) => u.push(u.signed(4)),
  75: /* BININT1 */ (u) => u.push(BigInt(u.unsigned(1))),
  77: /* BININT2 */ (u) => u.push(BigInt(u.unsigned(2))),
  138: /* LONG1 */ (u) => u.push(u.signed(u.unsigned(1))),
  71: /* BINFLOAT */ (u) => u.push(dataViewOf(u.take(8)).getFloat64(0)),
  88: /* BINUNICODE */ (u) => u.push(decodeText(u.take(u.unsigned(4)))),
  140: /* SHORT_BINUNICODE */ (u) => u.push(decodeText(u.take(u.unsigned(1)))),
  41: /* EMPTY_TUPLE */ (u) => u.push(new Tuple([])),
  133: /* TUPLE1 */ (u) => u.push(new Tuple(u.pop(1))),
  134: /* TUPLE2 */ (u) => u.push(new Tuple(u.pop(2))),
  135: /* TUPLE3 */ (u) => u.push(new Tuple(u.pop(3))),
  116: /* TUPLE */ (u) => u.push(new Tuple(u.popToMark())),
  93: /* EMPTY_LIST */ (u) => u.push([]),
  97: /* APPEND */ (u) => append(u, u.pop(1)),
  101: /* APPENDS */ (u) => append(u, u.popToMark()),
  125: /* EMPTY_DICT */ (u) => u.push(new Map()),
  115: /* SETITEM */ (u) => setItems(u, u.pop(2)),
  117: /* SETITEMS */ (u) => setItems(u, u.popToMark()),
  113: /* BINPUT */ (u) => u.memo.set(u.unsigned(1), u.top),
  114: /* LONG_BINPUT */ (u) => u.memo.set(u.unsigned(4), u.top),
  148: /* MEMOIZE */ (u) => u.memo.set(u.memo.size, u.top),
  104: /* BINGET */ (u) => recall(u, u.unsigned(1)),
  106: /* LONG_BINGET */ (u) => recall(u, u.unsigned(4)),
  99: /* GLOBAL */ (u, { global }) => u.push(global(`${u.line()}.${u.line()}`)),
  147: /* STACK_GLOBAL */ (u, { global }) => u.push(global(u.pop(2).map(textIn).join('.'))),
  81: /* BINPERSID */ (u, { persistent }) => u.push(persistent(u.pop(1)[0])),
  82: /* REDUCE */ construct,
  129: /* NEWOBJ */ construct,
  98: /* BUILD */ build,
};

export const textIn = (item: Pickled | undefined): string =>
  typeof item === 'string' ? item : damagedPickle('a name is no string');

export function readPickle(bytes: Uint8Array, vocabulary: Vocabulary): Pickled {
  const u = new Unpickler(bytes);
  for (let code = u.unsigned(1); code !== STOP; code = u.unsigned(1)) {
    const step = OPCODES[code] ?? damagedPickle(`it has the opcode ${code}, which PyTorch does not write`);
    step(u, vocabulary);
  }
  return u.top;
}
