// Python's lists, dictionaries and strings, as far as TorchScript has them.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeIndex } from '../../../base/indexing.ts';
import { checkLimit } from '../../../base/limits.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import {
  floorDiv,
  floorMod,
  larger,
  minus,
  over,
  plus,
  type Size,
  sizeValue,
  times,
  toSize,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import { TorchTensor } from '../machine/tensor.ts';
import {
  Device,
  Dict,
  describe,
  type IValue,
  intFrom,
  isScalar,
  itemsOf,
  knownItems,
  List,
  type Scalar,
  Sequence,
  Sym,
  scalarFrom,
  Tuple,
  valueOfScalar,
} from '../machine/values.ts';
import { promoted, resultType } from './operands.ts';
import { type Context, type Row, row } from './row.ts';

/** `and` or `or` of conditions that may not be known. */
function combined(b: Builder, op: typeof ops.And, conditions: readonly Scalar[]): Scalar {
  const decisive = op === ops.Or;
  if (conditions.includes(decisive)) return decisive;
  const open = conditions.flatMap((condition) => (condition instanceof Sym ? condition.value : []));
  return open.length === 0
    ? !decisive
    : scalarFrom(
        b,
        open.reduce((x, y) => b.op(op, [x, y])),
      );
}

/** It stands in text for what is not known ahead of time. Such text can go only into messages. */
const UNKNOWN = '<?>';

function known<T extends IValue>(x: T): T {
  if (x instanceof Sym || (typeof x === 'string' && x.includes(UNKNOWN)))
    fail('needs-constant', "a key or a string must be known, and depends on the model's inputs");
  return x;
}

function areEqual(b: Builder, x: IValue, y: IValue): Scalar {
  if (isScalar(x) && isScalar(y))
    return scalarFrom(b, b.op(ops.Equal, promoted(b, [x, y], resultType([x, y], 'float64'))));
  if (x instanceof TorchTensor || x instanceof Dict || y instanceof TorchTensor)
    fail('unsupported', `comparing ${describe(x)} with ${describe(y)} is not supported`);
  if (x === null || y === null) return x === y;
  if (!(x instanceof List || x instanceof Tuple))
    return x instanceof Device && y instanceof Device ? x.type === y.type : known(x) === known(y);
  const [left, right] = [x, y].map(itemsOf);
  return (
    left.length === right.length &&
    combined(
      b,
      ops.And,
      left.map((item, i) => areEqual(b, item, right[i])),
    )
  );
}

const negated = (b: Builder, x: Scalar): Scalar => (x instanceof Sym ? scalarFrom(b, b.op(ops.Not, [x.value])) : !x);

/** As `is`, which TorchScript has for None, booleans and tensors. */
function areIdentical(b: Builder, x: IValue, y: IValue): Scalar {
  if (isScalar(x) && isScalar(y)) return areEqual(b, x, y);
  const mayBeOne = x instanceof TorchTensor && y instanceof TorchTensor && x.storage.peers?.has(y.storage);
  return x !== y && mayBeOne
    ? fail('unsupported', 'whether two tensors are the same object cannot be told here')
    : x === y;
}

function show(x: IValue, depth = 0): string {
  if (typeof x === 'boolean') return x ? 'True' : 'False';
  if (typeof x !== 'object') return String(x);
  const items = depth < 2 && knownItems(x)?.map((item) => show(item, depth + 1));
  return items ? `[${items.join(', ')}]` : x === null ? 'None' : UNKNOWN;
}

const MAX_TEXT = 10_000;

const bounded = (text: string): string =>
  text.length > MAX_TEXT ? fail('limit', `a string has more than ${MAX_TEXT} characters`) : text;

const entryOf = ({ entries }: Dict, key: IValue): IValue =>
  entries.has(known(key)) ? (entries.get(key) as IValue) : fail('runtime', `a dictionary has no key '${show(key)}'`);

function elementOf(b: Builder, item: IValue): Value {
  const data = item instanceof TorchTensor ? item.read(b) : isScalar(item) && valueOfScalar(b, item);
  return data instanceof Value ? data : fail('unsupported', `a list of open length cannot hold ${describe(item)}`);
}

function change({ heap }: Context, list: List, items: readonly IValue[]): List {
  checkLimit('nodes', items.length, 'a list has as many items as');
  heap.mutate(list.cell, items);
  return list;
}

/** Changes a list of open length, whose new item may yet be written to. */
function changeSequence(
  { b, heap }: Context,
  list: List,
  item: IValue,
  edit: (old: Value, element: Value) => Value,
): List {
  const old = list.content as Sequence;
  const others = [old.holder, item].filter((tensor) => tensor instanceof TorchTensor);
  heap.mutate(
    list.cell,
    new Sequence(TorchTensor.perhapsIn(b, heap, edit(old.read(b), elementOf(b, item)), others), old.ofScalars),
  );
  return list;
}

function itemAt({ b, heap }: Context, list: IValue, index: Size): IValue {
  const content = list instanceof List ? list.content : itemsOf(list);
  if (!(content instanceof Sequence)) {
    const position = typeof index === 'number' ? index : requireNumber(index, 'the index into a list');
    return content[normalizeIndex(position, content.length)];
  }
  const element = b.op(ops.SequenceAt, [content.read(b), index]);
  return content.ofScalars ? scalarFrom(b, element) : TorchTensor.perhapsIn(b, heap, element, [content.holder]);
}

function sliced<T>(items: readonly T[], start: number | undefined, end: number | undefined, step: number): T[] {
  if (step === 0) fail('ill-typed', 'the step of a slice is zero');
  if (step > 0) return items.slice(start, end).filter((_, i) => i % step === 0);
  const mirrored = (position: number | undefined) => (position === undefined ? undefined : -1 - position);
  return sliced(items.toReversed(), mirrored(start), mirrored(end), -step);
}

const extremeOf = (name: string, op: typeof ops.Max): Row =>
  row(name, 'Scalar[] self', ({ b, self }) =>
    scalarFrom(b, b.op(op, promoted(b, self, resultType([...self, 0n], 'float64')))),
  );

export const CONTAINERS: readonly Row[] = [
  row('eq', 'Any x, Any y', ({ b, x, y }) => areEqual(b, x, y)),
  row('ne', 'Any x, Any y', ({ b, x, y }) => negated(b, areEqual(b, x, y))),
  row('__is__', 'Any x, Any y', ({ b, x, y }) => areIdentical(b, x, y)),
  row('__isnot__', 'Any x, Any y', ({ b, x, y }) => negated(b, areIdentical(b, x, y))),

  row('len', 'Sequence self', ({ b, self }) => scalarFrom(b, b.op(ops.SequenceLength, [self.read(b)]))),
  row('len', 'Dict self', ({ self }) => BigInt(self.entries.size)),
  row('len', 'str self', ({ self }) => BigInt(known(self).length)),
  row('len', 'Any[] self', ({ self }) => BigInt(self.length)),
  row('__getitem__', 'Dict self, Any key', ({ self, key }) => entryOf(self, key)),
  row('__getitem__', 'Any list, SymInt idx', (call) => itemAt(call, call.list, call.idx)),
  row('__contains__', 'Dict self, Any key', ({ self, key }) => self.entries.has(known(key))),
  row('__contains__', 'Any[] self, Any item', ({ b, self, item }) =>
    combined(
      b,
      ops.Or,
      self.map((other) => areEqual(b, other, item)),
    ),
  ),

  row('append', 'List self, Any el', (call) => {
    const { b, self, el } = call;
    if (!(self.content instanceof Sequence)) return change(call, self, [...self.content, el]);
    return changeSequence(call, self, el, (old, element) => b.op(ops.SequenceInsert, [old, element]));
  }),
  row('_set_item', 'List self, SymInt idx, Any el', (call) => {
    const { b, self, idx, el } = call;
    const { content } = self;
    if (content instanceof Sequence) {
      const position = () => floorMod(b, sizeValue(b, idx), b.op(ops.SequenceLength, [content.read(b)]));
      return changeSequence(call, self, el, (old, element) => b.op(ops.ListSet, [old, position(), element]));
    }
    const position = typeof idx === 'number' ? idx : requireNumber(idx, 'the index into a list');
    return change(call, self, content.with(normalizeIndex(position, content.length), el));
  }),
  row('extend add_', 'List self, Any[] other', (call) =>
    change(call, call.self, [...itemsOf(call.self), ...call.other]),
  ),
  row('insert', 'List self, int idx, Any el', (call) =>
    change(call, call.self, itemsOf(call.self).toSpliced(call.idx, 0, call.el)),
  ),
  row('reverse', 'List self', (call) => change(call, call.self, itemsOf(call.self).toReversed())),
  row('clear', 'List self', (call) => change(call, call.self, [])),
  row('pop Delete', 'List self, int idx=-1', (call) => {
    const item = itemAt(call, call.self, call.idx);
    change(call, call.self, itemsOf(call.self).toSpliced(call.idx, 1));
    return item;
  }),
  row('list copy', 'List self', ({ heap, self }) => new List(heap, self.content)),
  row('add', 'Any[] x, Any[] y', (call) => change(call, new List(call.heap, []), [...call.x, ...call.y])),
  row('mul', 'Any[] self, int n', (call) => {
    const count = Math.max(call.n, 0) * call.self.length;
    checkLimit('nodes', count, 'a list has as many items as');
    return range(count).map((i) => call.self[i % call.self.length]);
  }),
  row('slice', 'Any[] self, int? start=None, int? end=None, int step=1', ({ self, start, end, step }) =>
    sliced(self, start, end, step),
  ),
  extremeOf('prim::max', ops.Max),
  extremeOf('prim::min', ops.Min),
  row('sum', 'Scalar[] self', ({ b, self }) =>
    scalarFrom(
      b,
      promoted(b, [0n, ...self], resultType([0n, ...self], 'float64')).reduce((x, y) => b.op(ops.Add, [x, y])),
    ),
  ),
  row('any', 'Scalar[] self', ({ b, self }) =>
    combined(
      b,
      ops.Or,
      self.map((x) => negated(b, areEqual(b, x, 0n))),
    ),
  ),
  row('all', 'Scalar[] self', ({ b, self }) =>
    combined(
      b,
      ops.And,
      self.map((x) => negated(b, areEqual(b, x, 0n))),
    ),
  ),
  row('__range_length', 'SymInt lo, SymInt hi, SymInt step', ({ b, lo, hi, step }) => {
    if (typeof step === 'number' && step > 0)
      return intFrom(b, over(b, larger(b, plus(b, minus(b, hi, lo), step - 1), 0), step));
    return intFrom(
      b,
      larger(b, minus(b, 0, toSize(b, floorDiv(b, sizeValue(b, minus(b, lo, hi)), sizeValue(b, step)))), 0),
    );
  }),
  row('__derive_index', 'SymInt index, SymInt start, SymInt step', ({ b, index, start, step }) =>
    intFrom(b, plus(b, start, times(b, index, step))),
  ),

  row(
    'dict',
    'Any[] pairs=[]',
    ({ heap, pairs }) => new Dict(heap, new Map(pairs.map(itemsOf).map(([key, value]) => [known(key), value]))),
  ),
  row('dict copy', 'Dict self', ({ heap, self }) => new Dict(heap, self.entries)),
  row('_set_item', 'Dict self, Any key, Any value', ({ heap, self, key, value }) => {
    heap.mutate(self.cell, new Map(self.entries).set(known(key), value));
    return null;
  }),
  row(
    'get',
    'Dict self, Any key, Any default_value=None',
    ({ self, key, default_value }) => self.entries.get(known(key)) ?? default_value,
  ),
  row('pop Delete', 'Dict self, Any key', ({ heap, self, key }) => {
    const value = entryOf(self, key);
    heap.mutate(self.cell, new Map([...self.entries].filter(([other]) => other !== key)));
    return value;
  }),
  row('keys', 'Dict self', ({ self }) => [...self.entries.keys()]),
  row('values', 'Dict self', ({ self }) => [...self.entries.values()]),
  row('items', 'Dict self', ({ self }) => [...self.entries].map((pair) => new Tuple(pair))),

  row('str', 'Any self', ({ self }) => bounded(show(self))),
  row('add', 'str x, str y', ({ x, y }) => bounded(x + y)),
  row('format', 'str self, Any[] args', ({ self, args }) => {
    const rest = [...args];
    return bounded(self.replace(/\{\}/g, () => show(rest.shift() ?? null)));
  }),
];
