// A saved model: flat lists of variables and functions, which refer to each other by uid.
import type { ByteSource } from '../../base/bytes.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { Axis, type Dictionary, type Entry, elementType, readDictionary } from './dictionary.ts';
import { PRIMITIVE_NAMES } from './primitive-names.ts';
import { isVersion1 } from './signature.ts';

const KINDS = ['input', 'output', 'parameter', 'constant', 'placeholder'] as const;

/** The one size in a shape whose rank is unknown. Other negative sizes are inferred, or free until run time. */
const UNKNOWN_RANK = -2;

export interface Variable {
  readonly uid: string;
  readonly name: string;
  readonly kind: (typeof KINDS)[number];
  readonly dtype?: DType;
  /** Row-major, without the dynamic axes. Absent where the rank is unknown. */
  readonly shape?: readonly number[];
  readonly dynamicAxes: readonly Axis[];
  readonly value?: Tensor;
}

interface Block {
  /** What the layer is called: "LSTM", "Sequence::Slice". */
  readonly op: string;
  readonly root: string;
  /** For each placeholder inside, the variable outside. */
  readonly bindings: ReadonlyMap<string, string>;
}

export interface Primitive {
  readonly uid: string;
  readonly name: string;
  readonly op: string;
  readonly inputs: readonly string[];
  readonly attributes: Dictionary;
  readonly block?: Block;
}

export interface Composite {
  readonly name: string;
  readonly root: string;
  /** Those inside blocks too. */
  readonly variables: ReadonlyMap<string, Variable>;
  readonly functions: ReadonlyMap<string, Primitive>;
}

type Check<T extends Entry> = (entry: Entry) => entry is T;

const isText = (entry: Entry): entry is string => typeof entry === 'string';
const isNumber = (entry: Entry): entry is number => typeof entry === 'number';
const isAxis = (entry: Entry): entry is Axis => entry instanceof Axis;
const isTensor = (entry: Entry): entry is Tensor => entry instanceof Tensor;
const isDictionary = (entry: Entry): entry is Dictionary => entry instanceof Map;
const listOf =
  <T extends Entry>(check: Check<T>) =>
  (entry: Entry): entry is readonly T[] =>
    Array.isArray(entry) && entry.every(check);

function field<T extends Entry>(dictionary: Dictionary, key: string, check: Check<T>, fallback?: T): T {
  const entry = dictionary.get(key) ?? fallback;
  if (check(entry)) return entry;
  return fail('invalid-model', `the entry '${key}' is ${entry === undefined ? 'missing' : 'of the wrong kind'}`, {
    hint: 'The file is cut off or damaged. Download or save it again.',
  });
}

function variableOf(entries: Dictionary): Variable {
  const code = field(entries, 'kind', isNumber);
  const kind = KINDS[code] ?? fail('invalid-model', `there is no kind of variable ${code}`);
  const shape = field(entries, 'shape', listOf(isNumber));
  return {
    uid: field(entries, 'uid', isText),
    name: field(entries, 'name', isText, ''),
    kind,
    dtype: elementType(field(entries, 'data_type', isNumber)),
    shape: shape.includes(UNKNOWN_RANK) ? undefined : shape.toReversed(),
    dynamicAxes: field(entries, 'dynamic_axis', listOf(isAxis)),
    value: kind === 'parameter' || kind === 'constant' ? field(entries, 'value', isTensor) : undefined,
  };
}

function blockOf(entries: Dictionary): Block {
  const [keys, values] = ['keys', 'values'].map((side) =>
    field(entries, `block_function_composite_arguments_map_${side}`, listOf(isText)),
  );
  if (keys.length !== values.length) fail('invalid-model', "a block's placeholders and arguments differ in number");
  return {
    op: field(entries, 'block_function_op_name', isText),
    root: field(field(entries, 'block_function_composite', isDictionary), 'root', isText),
    bindings: new Map(keys.map((key, i) => [key, values[i]])),
  };
}

function primitiveOf(entries: Dictionary): Primitive {
  const code = entries.get('type') === 'UserDefinedFunction' ? undefined : field(entries, 'op', isNumber);
  const op = code === undefined ? 'UserFunction' : (PRIMITIVE_NAMES[code] ?? `Primitive${code}`);
  return {
    uid: field(entries, 'uid', isText),
    name: field(entries, 'name', isText, ''),
    op,
    inputs: field(entries, 'inputs', listOf(isText)),
    attributes: field(entries, 'attributes', isDictionary, new Map()),
    block: op === 'Block' ? blockOf(entries) : undefined,
  };
}

function byUid<T extends { readonly uid: string }>(items: readonly T[]): Map<string, T> {
  const table = new Map<string, T>();
  for (const item of items) {
    if (table.has(item.uid)) fail('invalid-model', `the uid '${item.uid}' is given twice`);
    table.set(item.uid, item);
  }
  return table;
}

export function readComposite(file: ByteSource): Composite {
  if (isVersion1(file.read(0, Math.min(file.size, 8)))) {
    fail('unsupported', 'this is a CNTK v1 (BrainScript) model, and only the v2 format is read', {
      hint: `Save it again with CNTK 2: python -c "import cntk; cntk.load_model('old.dnn').save('new.model')"`,
    });
  }
  const top = readDictionary(file);
  if (top.has('learners')) {
    fail('invalid-model', 'this is the state of a CNTK trainer, and holds no model', {
      hint: 'The model is the file of the same name without .ckp.',
    });
  }
  return {
    name: field(top, 'name', isText, ''),
    root: field(top, 'root', isText),
    variables: byUid(field(top, 'inputs', listOf(isDictionary)).map(variableOf)),
    functions: byUid(field(top, 'primitive_functions', listOf(isDictionary)).map(primitiveOf)),
  };
}
