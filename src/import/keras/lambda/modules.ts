// What the global names of a Lambda's function stand for. The file holds only the names, so where the modules that
// people give one name would differ, it is an error.
import { range } from '../../../base/arrays.ts';
import { isDType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Step } from '../../../codec/python/decompile.ts';
import { sizeOf, sizeValue } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor, Literal } from '../arguments.ts';
import { Call, type LayerKind, type LayerKinds } from '../call.ts';
import { BACKEND_FUNCTIONS } from '../functions/backend.ts';
import { KERAS_OPERATIONS } from '../functions/keras-ops.ts';
import { define } from '../functions/operands.ts';
import * as shared from '../functions/shared.ts';
import { TF_FUNCTIONS } from '../functions/tensorflow.ts';
import { BUILT_IN, Writer } from '../spec.ts';
import { namedType, storedTypeOf } from '../types.ts';
import {
  isNumber,
  itemsOf,
  Named,
  OPEN_SIZE,
  Opaque,
  type PythonObject,
  refuse,
  tensorsIn,
  toArgument,
} from './objects.ts';

type Keywords = Readonly<Record<string, PythonObject>>;

/** The usual names of modules. */
const GLOBALS = /^(K|backend|ops|keras|tf|ktf|tensorflow|np|numpy|math|int|float|len|list|tuple|abs|sum|min|max)$/;

const PACKAGES = /^(tensorflow|keras|tf_keras|numpy|math)(\.|$)/;

/** Each path is rewritten by all of these in turn, to one of `tf`, `K`, `keras.backend`, `keras.ops` and `np`. */
const SPELLINGS: readonly (readonly [RegExp, string])[] = [
  [/^tensorflow\b/, 'tf'],
  [/^numpy\b/, 'np'],
  [/^(tf(\.python|\.compat\.v[12])?\.keras|tf_keras)\b/, 'keras'],
  [/^(K\.)?backend\b/, 'keras.backend'],
  [/^(ktf|(K|keras\.backend)\.tf)\b/, 'tf'],
  [/^(K\.)?ops\b/, 'keras.ops'],
  [/^keras\.ops\.(nn|numpy|image|linalg)\./, 'keras.ops.'],
  [/^tf\.dtypes\./, 'tf.'],
];

const named = (path: string) =>
  new Named(SPELLINGS.reduce((spelt, [pattern, usual]) => spelt.replace(pattern, usual), path));

const CONSTANTS = new Map<string, PythonObject>([
  ['newaxis', null],
  ['pi', Math.PI],
  ['e', Math.E],
  ['inf', Infinity],
]);

const ON_NUMBERS = new Map([
  ['sqrt', Math.sqrt],
  ['log', Math.log],
  ['exp', Math.exp],
]);

/** The functions that TensorFlow has under a second name. */
const TF_ALIASES = new Map([
  ['matmul', 'linalg.matmul'],
  ['linalg.norm', 'norm'],
  ['linalg.l2_normalize', 'math.l2_normalize'],
  ['mod', 'math.floormod'],
  ['math.mod', 'math.floormod'],
  ['nn.lrn', 'nn.local_response_normalization'],
  ['nn.swish', 'nn.silu'],
  ['random_normal', 'random.normal'],
  ['random_uniform', 'random.uniform'],
]);

/** What TensorFlow's functions call the operand that ours call `x`. */
const FIRST_KEYWORD = /^(input|inputs|input_tensor|tensors?|values?|images|logits|features|params|condition|shape|xs)$/;

/** The functions that give a list, even of one tensor. */
const GIVES_LIST = /\.([dhv]?split|array_split|unstack|top_k|moments|r?fft|i?fft2|stft)$/;

/** The functions of the backend that keras.ops lacks. */
const ONLY_IN_BACKEND =
  /^(backend|epsilon|floatx|int_shape|l2_normalize|permute_dimensions|batch_\w+|pow|constant|flatten|repeat_elements|reverse|gather|random_\w+|cast_to_floatx|in_train_phase|bias_add|\w+_padding|resize_images)$/;

/** The functions that the backend and keras.ops both have, and that differ for floats. */
const DIFFER_IN_OPS = /^(sqrt|argmax|argmin|hard_sigmoid|repeat|identity|arange|switch)$/;
const DIFFER_WITHOUT_AXIS = /^(concatenate|cumsum|cumprod)$/;

/** By their names without underscores. Only a saved node of `convert_to_tensor` has a default type. */
const OPERATIONS = new Map(
  Object.entries({
    ...KERAS_OPERATIONS,
    ConvertToTensor: KERAS_OPERATIONS.Cast,
    LayerNormalization: KERAS_OPERATIONS.LayerNorm,
    RMSNormalization: KERAS_OPERATIONS.RMSNorm,
  }).map(([name, kind]) => [name.toLowerCase(), kind]),
);

/** TensorFlow's functions and the backend's have the types of Keras 2 in every version. */
const KERAS_2 = new Writer('2.15');

const lookUp = (table: LayerKinds, names: readonly (string | undefined)[]) =>
  names.map((name) => (name && Object.hasOwn(table, name) ? table[name] : undefined)).find(Boolean);

function tensorFlowFunction(path: string): LayerKind | undefined {
  const name = path.replace(/^compat\.v[12]\./, '');
  const short = name.replace(/^(math|nn)\./, '');
  const spellings = [name, TF_ALIASES.get(name), `math.${short}`, `nn.${short}`, `compat.v1.${name}`];
  return name === 'einsum' ? KERAS_OPERATIONS.Einsum : lookUp(TF_FUNCTIONS, spellings);
}

export const staticShape = ({ value }: KerasTensor): PythonObject[] =>
  value.shape.map((size) => (typeof size === 'number' ? BigInt(size) : OPEN_SIZE));

/** The functions of Python and NumPy that work on constants. */
function onConstants(path: string, [x, ...rest]: readonly PythonObject[]): PythonObject | undefined {
  if (x === undefined) return undefined;
  if (path === 'np.array' && rest.every((dtype) => typeof dtype === 'string') && tensorsIn(x).length === 0)
    return new Literal(toArgument(x), typeof rest[0] === 'string' ? namedType(rest[0]) : undefined);
  const numbers = rest.length > 0 ? [x, ...rest] : itemsOf(x);
  if ((path === 'min' || path === 'max') && numbers?.length && numbers.every(isNumber))
    return numbers.reduce((best, next) => ((path === 'min' ? next < best : next > best) ? next : best));
  if (rest.length > 0) return undefined;
  const items = itemsOf(x);
  if (items) return path === 'len' ? BigInt(items.length) : path === 'list' || path === 'tuple' ? items : undefined;
  if (!isNumber(x) || !Number.isFinite(Number(x))) return undefined;
  if (path === 'abs') return x < 0 ? -x : x;
  if (path === 'int') return typeof x === 'bigint' ? x : BigInt(Math.trunc(x));
  return path === 'float' ? Number(x) : ON_NUMBERS.get(path.replace(/^(np|math)\./, ''))?.(Number(x));
}

export class Modules {
  readonly #call: Call;
  /** Whether `K` may also be keras.ops, as people call it who have moved to Keras 3. */
  readonly #mayBeOps: boolean;

  constructor(call: Call, steps: readonly Step[]) {
    const isK = (step: Step) => step.kind === 'global' && step.name === 'K';
    const showsBackend = (step: Step) =>
      step.kind === 'attribute' && isK(steps[step.operands[0]]) && ONLY_IN_BACKEND.test(step.name);
    this.#call = call;
    this.#mayBeOps = call.writer.since(3) && !steps.some(showsBackend);
  }

  global(name: string): PythonObject {
    if (GLOBALS.test(name)) return named(name);
    return fail('unsupported', `its function uses the global '${name}', whose value the file does not hold`);
  }

  /** An import tells which module it is, so someone's own `ops` or `backend` is not taken for Keras's. */
  imported(path: string): PythonObject {
    return PACKAGES.test(path) ? named(path) : refuse('imports', path);
  }

  member({ path }: Named, name: string): PythonObject {
    const constant = /^(tf|np|math)$/.test(path) ? CONSTANTS.get(name) : undefined;
    if (constant !== undefined) return constant;
    return /^(tf|tf\.dtypes|np)$/.test(path) && isDType(name) ? name : named(`${path}.${name}`);
  }

  call(callee: Named, args: readonly PythonObject[], kwargs: Keywords): PythonObject {
    const [, module, name = ''] = /^(tf|K|keras\.backend|keras\.ops)\.(.*)/.exec(callee.path) ?? [];
    const run = (kind: LayerKind | undefined, writer: Writer) =>
      this.#run(kind ?? refuse('calls', callee), writer, callee, args, kwargs);
    if (callee.path === 'abs' && args[0] instanceof KerasTensor) return run(TF_FUNCTIONS['math.abs'], KERAS_2);
    const activation = /^keras\.activations\.(\w+)$/.exec(callee.path)?.[1];
    if (activation) return run(define(['x'], shared.activation(activation)), this.#call.writer);
    if (module === 'tf') {
      this.#checkVersionsOfTensorFlow(name, args, kwargs);
      return run(tensorFlowFunction(name), KERAS_2);
    }
    if (module === 'keras.ops') {
      const { writer } = this.#call;
      if (!writer.since(3)) refuse('calls, in Keras 2,', callee);
      const kind = OPERATIONS.get(name.replaceAll('_', ''));
      if (name === 'shape' && args[0] instanceof KerasTensor) return this.#shape(args[0]);
      // Its node has the operands before the settings.
      if (name !== 'pad') return this.#query(name, args) ?? run(kind, writer);
      const settings = args.slice(1).map((arg, i) => [['pad_width', 'mode', 'constant_values'][i], arg]);
      return this.#run(KERAS_OPERATIONS.Pad, writer, callee, args.slice(0, 1), {
        ...kwargs,
        ...Object.fromEntries(settings),
      });
    }
    if (module) {
      if (module === 'K' && this.#mayBeOps) this.#checkAgainstOps(name, args, kwargs);
      return this.#query(name, args) ?? run(lookUp(BACKEND_FUNCTIONS, [name]), KERAS_2);
    }
    const { dtype, ...others } = kwargs;
    const known =
      Object.keys(others).length === 0 ? onConstants(callee.path, dtype ? [...args, dtype] : args) : undefined;
    return known ?? refuse('calls', callee, ...args.filter((arg) => arg instanceof Opaque));
  }

  /** The functions that give no tensor. */
  #query(name: string, [x]: readonly PythonObject[]): PythonObject | undefined {
    if (name === 'epsilon') return 1e-7;
    const stored = storedTypeOf(this.#call.layer.spec);
    if (name === 'floatx') return isFloat(stored) ? stored : 'float32';
    if (!(x instanceof KerasTensor)) return undefined;
    if (name === 'int_shape') return staticShape(x);
    return name === 'ndim' ? BigInt(x.value.rank) : name === 'dtype' ? x.value.dtype : undefined;
  }

  /** A tuple, with a tensor for each open size. */
  #shape({ value }: KerasTensor): PythonObject {
    const { b } = this.#call;
    return range(value.rank).map((axis) => {
      const size = sizeOf(b, value, axis);
      return typeof size === 'number' ? BigInt(size) : new KerasTensor(ops.castTo(b, sizeValue(b, size), 'int32'));
    });
  }

  #checkAgainstOps(name: string, args: readonly PythonObject[], kwargs: Keywords): void {
    const hasAxis = args.length > 1 || 'axis' in kwargs;
    const types = new Set(tensorsIn(args.slice(0, name === 'reshape' ? 1 : 2)).map(({ value }) => value.dtype));
    const promotes = name !== 'cast' && (types.size > 1 || ![...types].every(isFloat));
    if (promotes || DIFFER_IN_OPS.test(name) || (DIFFER_WITHOUT_AXIS.test(name) && !hasAxis))
      this.#assume(`K.${name} depends on whether K is keras.ops or the backend of Keras 2`, 'the backend');
  }

  /** TensorFlow 1 resizes from the pixels' corners, and lets a vector of conditions choose among rows. */
  #checkVersionsOfTensorFlow(path: string, args: readonly PythonObject[], kwargs: Keywords): void {
    const [, version, name] = /^(?:compat\.(v[12])\.)?(.*)/.exec(path) ?? [];
    if (version === 'v2' || (name !== 'image.resize' && name !== 'where')) return;
    const [condition, ...choices] = tensorsIn([args, kwargs.condition ?? null, kwargs.x ?? null, kwargs.y ?? null]);
    if (name === 'where' && !(condition?.value.rank === 1 && choices.some(({ value }) => value.rank > 1))) return;
    const reason = `tf.${path} depends on whether tf is TensorFlow 1 or 2`;
    if (version === 'v1' || !this.#call.writer.since(2, 4)) fail('unsupported', reason);
    this.#assume(reason, '2');
  }

  #assume(reason: string, usual: string): void {
    this.#call.context.session.notify('assumed-module', `${reason}. The file does not say, and ${usual} is usual`);
  }

  #run(
    kind: LayerKind,
    writer: Writer,
    { path }: Named,
    given: readonly PythonObject[],
    keywords: Keywords,
  ): PythonObject {
    const { context, layer } = this.#call;
    const args = given.map(toArgument);
    const kwargs = Object.fromEntries(Object.entries(keywords).map(([name, item]) => [name, toArgument(item)]));
    const first = args.length === 0 && Object.keys(kwargs).find((name) => FIRST_KEYWORD.test(name));
    if (first) {
      args.push(kwargs[first]);
      delete kwargs[first];
    }
    const config = kind === KERAS_OPERATIONS.Einsum ? { subscripts: String(args.shift()) } : {};
    const spec = { className: path, name: path, config, entry: BUILT_IN };
    const results = new Call({ ...context, writer }, { ...layer, spec, kind }, { args, kwargs }).run();
    return GIVES_LIST.test(path) ? results : results[0];
  }
}
