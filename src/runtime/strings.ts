// The strings of a compiled model. Its code holds their numbers in a pool, and calls back for all that looks inside one.

import { fail } from '../base/errors.ts';
import { type Element, functionOf } from '../base/strings/callee.ts';
import { fromText, toText } from '../base/strings/utf8.ts';
import { aliasOf, checkTensor } from './feeds.ts';
import { HIGH_WORD, PART_COUNT } from './header.ts';
import type { Engine, RuntimeCallback } from './instance.ts';
import type { CallLayout, CallType, PortInfo, StringLayout } from './manifest.ts';
import type { Runner } from './runner.ts';
import { formatDims, type Inputs, type InputTensor, type NumericTensor, setElements } from './tensors.ts';

type Functions = Parameters<typeof functionOf>[1];

/** Equal strings have one number. The constants come first, and outlast a call. */
class StringPool {
  readonly items: string[];
  readonly #constants: ReadonlyMap<string, number>;
  readonly #others = new Map<string, number>();

  constructor(constants: readonly string[]) {
    this.items = [...constants];
    this.#constants = new Map(constants.map((string, i) => [string, i]));
  }

  numberOf(string: string): number {
    const known = this.#constants.get(string) ?? this.#others.get(string);
    if (known !== undefined) return known;
    this.#others.set(string, this.items.length);
    return this.items.push(string) - 1;
  }

  clear(): void {
    this.items.length = this.#constants.size;
    this.#others.clear();
  }
}

/** Each takes and gives words of 32 bits. `wide` holds a result of 64, until the code has asked for its high word. */
function callbackFor({ callee, takes, gives }: CallLayout, table: Functions, pool: StringPool, wide: DataView) {
  const apply = functionOf(callee, table);
  if (gives === 'parts') {
    let whole: string | undefined;
    let parts: string[] = [];
    return (number: number, place: number) => {
      const string = pool.items[number];
      if (string !== whole) parts = apply(string) as string[];
      whole = string;
      return place === PART_COUNT ? parts.length : place < parts.length ? pool.numberOf(parts[place]) : 0;
    };
  }
  const elementOf = (type: CallType, word: number, high: number): Element => {
    if (type === 'string') return pool.items[word];
    if (type === 'int32') return word;
    wide.setInt32(0, high);
    wide.setInt32(4, word);
    return type === 'float64' ? wide.getFloat64(0) : type === 'int64' ? wide.getBigInt64(0) : wide.getBigUint64(0);
  };
  return (...words: number[]) => {
    const result = apply(...takes.map((type, i) => elementOf(type, words[i], words[i + 1])));
    if (gives === 'string') return pool.numberOf(result as string);
    if (gives === 'int32') return result as number;
    if (gives === 'float64') wide.setFloat64(0, result as number);
    else wide.setBigInt64(0, result as bigint);
    return wide.getInt32(4);
  };
}

export const withStringTypes = <Port extends PortInfo>(ports: readonly Port[], names: readonly string[]): Port[] =>
  ports.map((port) => (names.includes(port.name) ? { ...port, type: 'string' } : port));

/** `modelOn` makes the model that takes and gives the numbers. */
export function withStrings(
  layout: StringLayout,
  table: Functions,
  engine: Engine,
  modelOn: (engine: Engine) => Runner,
): Runner {
  const pool = new StringPool(layout.constants);
  const wide = new DataView(new ArrayBuffer(8));
  const callbacks = layout.calls.map((call) => callbackFor(call, table, pool, wide));
  // Nothing may be thrown through native code. NaN makes it stop.
  let failure: unknown;
  const callback: RuntimeCallback = (index, first, second, third) => {
    try {
      return index === HIGH_WORD ? wide.getInt32(0) : callbacks[index](first, second, third);
    } catch (error) {
      failure = error;
      return Number.NaN;
    }
  };
  const model = modelOn(Object.create(engine, { run: { value: () => engine.run(callback) } }));
  const inputs = withStringTypes(model.inputs, layout.inputs);

  function numbered(port: PortInfo, fed: InputTensor | undefined): InputTensor {
    const { data, dims } = checkTensor({ ...port, array: 'Array' }, fed);
    // A tensor of the library's own, such as the command reads from a file, has bytes already.
    const bytesOf = fed && 'kind' in fed && fed.kind === 'tensor' ? String : fromText;
    const numberOf = (item: unknown) =>
      typeof item === 'string'
        ? pool.numberOf(bytesOf(item))
        : fail('invalid-input', `the input '${port.name}' must hold strings, and holds ${typeof item}`);
    return { data: Int32Array.from(data as string[], numberOf), dims };
  }

  function inPool<T>(feeds: Inputs, work: (feeds: Inputs) => T): T {
    try {
      const own = inputs
        .filter(({ type }) => type === 'string')
        .map((port) => [port.name, numbered(port, feeds?.[port.name] ?? feeds?.[aliasOf(port.name)])]);
      return work({ ...feeds, ...Object.fromEntries(own) });
    } catch (error) {
      throw failure ?? error;
    } finally {
      failure = undefined;
      pool.clear();
    }
  }

  function textsOf({ data, dims }: NumericTensor, name: string, target: NumericTensor | undefined): NumericTensor {
    const texts = Array.from(data as Int32Array, (number) => toText(pool.items[number]));
    const result = { type: 'string' as const, data: texts, dims };
    if (!target) return result as unknown as NumericTensor;
    if (!Array.isArray(target.data) || target.data.length !== texts.length)
      fail('invalid-input', `the tensor for the output '${name}' must be string${formatDims(dims)}`);
    setElements(target, result);
    return Object.assign(target, { dims });
  }

  return {
    inputs,
    outputs: withStringTypes(model.outputs, layout.outputs),
    run: (feeds, targets) =>
      inPool(feeds, (numbers) => {
        const room = (name: string) => [name, { data: new Int32Array(targets?.[name]?.data?.length ?? 0) }];
        const results = model.run(numbers, targets && { ...targets, ...Object.fromEntries(layout.outputs.map(room)) });
        for (const name of layout.outputs) results[name] = textsOf(results[name], name, targets?.[name]);
        return targets ?? results;
      }),
    outputShapes: (feeds) => inPool(feeds, model.outputShapes),
    reset: model.reset,
    dispose: model.dispose,
  };
}
