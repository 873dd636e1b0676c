// How a kind of layer is converted, and one call to one layer, which is what its converter is given.
//
// A call takes the steps that Keras's `Layer.__call__` takes. For Dense(2, dtype='mixed_float16') on float32:
//
//   1. find the policy      float16
//   2. admit the arguments  constants become tensors, and floats are cast to float16
//   3. convert              the kind's `call` reads `real` and `weight`, which widen to float32, and builds the nodes
//   4. finish               a setting or a keyword that was not read is an error
//   5. round the results    to float16, each with its mask
import { type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { roundedToHalves } from '../../base/minifloat.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { formatShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../common/attributes.ts';
import {
  type Argument,
  type Arguments,
  decode,
  KerasTensor,
  Literal,
  leavesOf,
  mapLeaves,
  plain,
} from './arguments.ts';
import { literal, ownType } from './constants.ts';
import { type Context, contextWithin } from './context.ts';
import { type LayerTree, layersIn, type Structure } from './layer.ts';
import { malformed, type Writer } from './spec.ts';
import { isHalf, policyOf, widenHalf } from './types.ts';

export type Result = Value | KerasTensor | readonly (Value | KerasTensor)[];

export interface LayerKind extends Structure {
  /** The names of the arguments that may follow the first. */
  readonly parameters?: readonly string[];
  /** Whether a result that is a bare value has the input's mask. Otherwise it has none. */
  readonly keepsMask?: boolean;
  /** Set for what has no policy: its results' types follow from its operands. */
  readonly isFunction?: boolean;
  /** Set where the results are those of the layers within, whose policies may differ. */
  readonly isWrapper?: boolean;
  /** Whether floats are cast to the policy's type on their way in, as they are for most layers. */
  autocasts?(writer: Writer): boolean;
  /** Set where the weights stay in float32 under a mixed policy. */
  readonly keepsWeights?: boolean;
  call(call: Call): Result;
}

export type LayerKinds = Readonly<Record<string, LayerKind>>;

export type Layer = LayerTree<LayerKind>;

/** Settings that only fitting reads, or that every layer has. */
const IGNORED =
  /(^|_)(initializer|regularizer|constraint|seed)$|^(name|trainable|dtype|autocast|dynamic|(batch|batch_input|input)_shape|lora_rank|lora_alpha)$/;

const isBit = (item: unknown) => typeof item === 'boolean' || typeof item === 'number';

export class Call {
  readonly context: Context;
  readonly b: Builder;
  readonly writer: Writer;
  readonly layer: Layer;
  /** A setting that is left unread fails the layer. */
  readonly config: Attributes;
  /** The other arguments, by name. One that is left unread fails the layer, too. */
  readonly keywords: Attributes;
  readonly arguments: Arguments<KerasTensor>;
  /** The tensors of the first argument. */
  readonly tensors: readonly KerasTensor[];
  /** Whether Keras casts the first of them, and so makes a new tensor. */
  readonly castsFirst: boolean;
  /** The type that Keras computes the layer in. */
  readonly policy: DType;
  /** The floats that we compute it in. Under a 16-bit policy, inputs, weights and results are rounded. */
  readonly dtype: DType;
  readonly training: boolean;
  /** The type of the float results where it is not the policy's, as after an activation that has its own. */
  resultType?: DType;
  readonly #kind: LayerKind;
  #converts = false;

  constructor(context: Context, layer: Layer, given: Arguments<KerasTensor>) {
    const { kind, spec } = layer;
    this.#kind = typeof kind === 'string' ? fail('unsupported', kind) : kind;
    this.context = contextWithin(context, given);
    this.b = context.session.b;
    this.writer = context.writer;
    this.layer = layer;
    const settings = Object.entries(spec.config).filter(([key]) => !IGNORED.test(key));
    this.config = new Attributes(
      settings.map(([key, value]) => [key, key === 'layers' ? value : plain(decode(value))]),
    );
    this.policy = this.#policyFor(given);
    this.dtype = this.policy === 'float64' ? 'float64' : 'float32';
    this.arguments = this.#kind.isFunction ? given : this.#admit(given);
    const names = this.#kind.parameters ?? [];
    const positional = this.arguments.args.slice(1).map((arg, i) => [names[i] ?? `argument ${i + 2}`, arg] as const);
    this.keywords = new Attributes([...positional, ...Object.entries(this.arguments.kwargs)]);
    this.tensors = leavesOf(this.arguments.args[0], KerasTensor);
    this.castsFirst = this.tensors[0] !== leavesOf(given.args[0], KerasTensor)[0];
    this.training = this.context.phase.training;
  }

  #policyFor({ args }: Arguments<KerasTensor>): DType {
    const own = this.#kind.isFunction ? undefined : policyOf(this.layer.spec);
    // Before tf.keras, the setting gave the type of a model's input, whatever the layer made of that.
    if (own && (isFloat(own) || !this.writer.isStandalone)) return own;
    const dtype = leavesOf(args[0], KerasTensor).at(0)?.value.dtype;
    return dtype && isFloat(dtype) ? dtype : 'float32';
  }

  /** Makes tensors of the constant arrays, and gives floats the policy's type. A tensor that is not cast stays itself. */
  #admit(given: Arguments<KerasTensor>): Arguments<KerasTensor> {
    const { b, writer, policy, layer } = this;
    const admit = (leaf: KerasTensor | Literal): Argument => {
      if (leaf instanceof Literal)
        return Array.isArray(leaf.value) ? admit(new KerasTensor(literal(b, leaf, ownType(leaf)))) : plain(leaf);
      const { value, mask } = leaf;
      if (!isFloat(value.dtype) || value.dtype === policy || !(isFloat(policy) || writer.since(3))) return leaf;
      if (layer.spec.config.autocast === false || this.#kind.autocasts?.(writer) === false) return leaf;
      const losesMask = mask && writer.since(3) && !writer.since(3, 14);
      return new KerasTensor(ops.castTo(b, this.#unrounded(value), policy), losesMask ? undefined : mask);
    };
    return mapLeaves(given, admit);
  }

  /** Whether the user lets 16-bit layers go unrounded. */
  #skipsRounding(): boolean {
    const { options, notices } = this.context.session;
    if (!options.accept?.includes('wider-floats')) return false;
    notices.notify('wider-floats', 'layers that Keras rounds to 16-bit floats keep the precision of float32');
    return true;
  }

  /** The value before it was rounded to 16 bits, where that may serve. */
  #unrounded(value: Value): Value {
    const source = isHalf(value.dtype) ? producerOf(value, ops.Cast)?.input(0) : undefined;
    return source?.dtype === 'float32' && this.#skipsRounding() ? source : value;
  }

  /** A tensor as the layer computes with it. */
  cast({ value }: Pick<KerasTensor, 'value'>): Value {
    return widenHalf(this.b, this.#unrounded(value));
  }

  get tensor(): KerasTensor {
    return this.tensors[0] ?? malformed('the layer is given no tensor');
  }

  get inputs(): Value[] {
    return this.tensors.map((tensor) => this.cast(tensor));
  }

  get x(): Value {
    return this.cast(this.tensor);
  }

  /** The input as floats, even if it holds integers. */
  get real(): Value {
    return ops.castTo(this.b, this.x, this.dtype);
  }

  /** The input in the policy's type, as a preprocessing layer takes it. */
  get converted(): Value {
    this.#converts = true;
    return this.cast({ value: ops.castTo(this.b, this.tensor.value, this.policy) });
  }

  /** Whether the input came in another type than the policy's. */
  get changesType(): boolean {
    return this.castsFirst || this.tensor.value.dtype !== this.policy;
  }

  /** The mask of each input, in any type: the one that the call names, or else the one that came with it. */
  get givenMasks(): (Value | undefined)[] {
    // To tf.keras, `mask=None` means that there is none.
    if (this.arguments.kwargs.mask === null && !this.writer.since(3) && !this.writer.isStandalone) return [];
    const given = this.keywords.raw('mask');
    // Keras 2 saves a constant mask as lists. One list more than the input has axes before its features holds several.
    const isConstant = Array.isArray(given) && leavesOf(given, KerasTensor).length === 0;
    const isOne = isConstant && (this.tensors.length === 1 || given.flat(this.tensor.value.rank - 2).every(isBit));
    const named = isOne ? [given] : [given].flat();
    return this.tensors.map((tensor, i) => this.maskIn(named[i]) ?? tensor.mask);
  }

  /** The masks from which those of the results follow. Before 3.11, Keras 3 leaves out one that the call names. */
  get inheritedMasks(): (Value | undefined)[] {
    const { givenMasks, tensors, writer } = this;
    if (tensors.length > 1 && givenMasks.some(Boolean) && writer.losesMasksOfLists) return [];
    const isNamed = givenMasks.some((mask, i) => mask !== tensors[i].mask);
    return isNamed && writer.since(3) && !writer.since(3, 11) ? tensors.map(({ mask }) => mask) : givenMasks;
  }

  /** The given masks, as bools. */
  get masks(): (Value | undefined)[] {
    return this.givenMasks.map((mask) => mask && ops.castTo(this.b, mask, 'bool'));
  }

  get mask(): Value | undefined {
    return this.masks[0];
  }

  /** The mask that an argument holds. Keras 2 saves a constant one as plain lists. */
  maskIn(given: unknown): Value | undefined {
    if (leavesOf(given, KerasTensor).length === 0 && [given].flat(Infinity).every((item) => (item ?? null) === null))
      return undefined;
    return given instanceof KerasTensor ? given.value : literal(this.b, given, ownType(given));
  }

  /** The tensors of an argument other than the first. */
  tensorsIn(name: string): KerasTensor[] {
    const given = this.keywords.raw(name);
    if ([given].flat(Infinity).some((item) => typeof item === 'number'))
      fail('unsupported', `a constant for '${name}' is not supported`, { hint: 'Make it an input of the model.' });
    return leavesOf(given, KerasTensor);
  }

  /** A variable, if the layer has it. It must have the `shape` given, in which -1 is any size. */
  optional(name: string, shape?: readonly number[]): Value | undefined {
    const { b, policy, dtype, layer } = this;
    const { tensor } = layer.variables.find((variable) => variable.name === name) ?? {};
    if (!tensor) return undefined;
    if (shape && (shape.length !== tensor.rank || shape.some((size, i) => size !== -1 && size !== tensor.dims[i]))) {
      const has = formatShape(tensor.dims);
      const needs = formatShape(shape).replaceAll('-1', '?');
      const hint = 'The weights may belong to another model.';
      fail('invalid-model', `'${name}' has the shape ${has}, and the layer needs ${needs}`, { hint });
    }
    if (!isFloat(policy)) fail('unsupported', `weights are not supported under the policy '${policy}'`);
    const isRounded =
      isHalf(policy) && tensor.dtype === 'float32' && !this.#kind.keepsWeights && !this.#skipsRounding();
    const used = isRounded
      ? new Tensor(dtype, tensor.dims, () => roundedToHalves(tensor.data as Float32Array, policy))
      : tensor;
    return ops.castTo(b, b.constant(used, `${layer.path}/${name}`), dtype);
  }

  /** A variable that the layer must have, with the product of LoRA's factors if those are kept apart. */
  weight(name: string, shape?: readonly number[]): Value {
    const { b, layer } = this;
    const saved = this.optional(name, shape) ?? fail('invalid-model', `the weight '${name}' is missing`);
    const down = this.optional(`lora_${name}_a`);
    if (!down) return saved;
    const { lora_rank: rank, lora_alpha: alpha } = layer.spec.config;
    const update = b.op(ops.MatMul, [down, this.weight(`lora_${name}_b`)]);
    return b.op(ops.Add, [saved, b.op(ops.Mul, [update, Number(alpha ?? rank) / Number(rank)])]);
  }

  /** A call to a layer within this one. */
  part(part: string | Layer, first: Argument, kwargs: Arguments<KerasTensor>['kwargs'] = {}): Call {
    const layer = typeof part === 'string' ? this.layer.parts.find(({ slot }) => slot === part)?.layer : part;
    return new Call(this.context, layer ?? malformed(`the layer has no '${part}'`), { args: [first], kwargs });
  }

  /** Fails on any setting or argument that was not read. */
  finish(): void {
    // These settings decide which variables and parts there are, and have been read for that.
    this.config.ignore('use_bias', 'layer', 'layers');
    this.config.finish();
    this.keywords.ignore('mask', 'name', 'training');
    this.keywords.finish();
  }

  /** The 16-bit type to which the results are rounded, if any. */
  #halfType(): DType | undefined {
    if (this.#kind.isFunction || this.#kind.isWrapper) return undefined;
    const floats = this.tensors.find(({ value }) => isFloat(value.dtype))?.value.dtype;
    const dtype = isFloat(this.policy) || this.#converts ? this.policy : floats;
    if (!dtype || !isHalf(dtype)) return undefined;
    // A layer that is given only integers computes as a function does, unless it has weights or converts them.
    return floats || this.#converts || layersIn(this.layer).some(({ variables }) => variables.length > 0)
      ? dtype
      : undefined;
  }

  run(): KerasTensor[] {
    const { call, keepsMask } = this.#kind;
    const results = [call(this)].flat();
    this.finish();
    const dtype = this.resultType ?? this.#halfType();
    return results.map((result) => {
      const tensor =
        result instanceof KerasTensor
          ? result
          : new KerasTensor(result, keepsMask ? this.inheritedMasks[0] : undefined);
      if (!dtype || tensor.value.dtype !== this.dtype || this.tensors.includes(tensor)) return tensor;
      return new KerasTensor(ops.castTo(this.b, tensor.value, dtype), tensor.mask);
    });
  }
}
