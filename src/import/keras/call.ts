// One call to one layer: what its converter is given.
import { type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { isJsonObject } from '../../codec/json.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { formatShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../kit/attributes.ts';
import type { ImportSession, State } from '../kit/session.ts';
import { type Argument, type Arguments, decode, Flow, leavesOf } from './arguments.ts';
import type { Layer, LayerKind } from './layer.ts';
import { type LayerSpec, malformed, type Writer } from './spec.ts';

/** What all the calls of one import share. */
export interface Context {
  readonly session: ImportSession;
  readonly writer: Writer;
  /** Of the stateful layers, which may be called more than once. */
  readonly states: Map<Layer, readonly State[]>;
  /** Whether a model around the layer is called with `training=True`. */
  readonly training: boolean;
}

/** Settings that only training reads, or that every layer has. */
const IGNORED =
  /(^|_)(initializer|regularizer|constraint|dropout|seed)$|^(name|trainable|dtype|autocast|dynamic|(batch|batch_input|input)_shape|lora_rank|lora_alpha)$/;

export function policyOf({ config: { dtype } }: LayerSpec): string | undefined {
  const { name, mode, source_name } = isJsonObject(dtype) && isJsonObject(dtype.config) ? dtype.config : {};
  const policy = mode ? `${mode}_from_${source_name}` : (name ?? dtype);
  return typeof policy === 'string' ? policy : undefined;
}

export class Call {
  readonly context: Context;
  readonly b: Builder;
  readonly writer: Writer;
  readonly layer: Layer;
  /** A setting that is left unread fails the layer. */
  readonly config: Attributes;
  /** The other arguments, by name. One that is left unread fails the layer, too. */
  readonly keywords: Attributes;
  readonly arguments: Arguments<Flow>;
  /** The tensors of the first argument. */
  readonly flows: readonly Flow[];
  /** The type to compute in. */
  readonly dtype: DType;
  readonly training: boolean;
  readonly #kind: LayerKind;

  constructor(context: Context, layer: Layer, given: Arguments<Flow>) {
    const { kind, spec } = layer;
    this.#kind = typeof kind === 'string' ? fail('unsupported', kind) : kind;
    [this.context, this.b, this.writer, this.layer] = [context, context.session.b, context.writer, layer];
    const settings = Object.entries(spec.config).filter(([key]) => !IGNORED.test(key));
    this.config = new Attributes(settings.map(([key, value]) => [key, key === 'layers' ? value : decode(value)]));
    const names = this.#kind.parameters ?? [];
    const positional = given.args.slice(1).map((arg, i) => [names[i] ?? `argument ${i + 2}`, arg] as const);
    this.keywords = new Attributes([...positional, ...Object.entries(given.kwargs)]);
    this.arguments = given;
    this.flows = leavesOf(given.args[0], Flow);
    // From Keras 3.0 to 3.15, `predict` overrides what a call says.
    const isOverridden = this.writer.since(3) && !this.writer.since(3, 16);
    this.training = (this.keywords.bool('training', false) && !isOverridden) || context.training;
    const policy = policyOf(spec) ?? this.flows[0]?.value.dtype;
    if (policy?.includes('_from_')) {
      const hint = 'Save the model before quantize(), or export it as a SavedModel.';
      fail('unsupported', `the quantised policy '${policy}' is not supported`, { hint });
    }
    this.dtype = policy === 'float64' ? 'float64' : 'float32';
  }

  /** Floats take the layer's type, as in Keras. */
  cast({ value }: Flow): Value {
    return isFloat(value.dtype) && !this.#kind.hasNoPolicy ? ops.castTo(this.b, value, this.dtype) : value;
  }

  get flow(): Flow {
    return this.flows[0] ?? malformed('the layer is given no tensor');
  }

  get inputs(): Value[] {
    return this.flows.map((flow) => this.cast(flow));
  }

  get x(): Value {
    return this.cast(this.flow);
  }

  /** The result of a layer that hands back the very tensor that it was given, and so its mask. */
  get unchanged(): Flow {
    const { x, flow } = this;
    return x === flow.value ? flow : new Flow(x, flow.mask);
  }

  /** The input as floats, even if it holds integers. */
  get real(): Value {
    return ops.castTo(this.b, this.flow.value, this.dtype);
  }

  /** The mask of each input: the one that the call names, or else the one that came with it. */
  get masks(): (Value | undefined)[] {
    // To tf.keras, `mask=None` means that there is none.
    if (this.arguments.kwargs.mask === null && !this.writer.isStandalone && !this.writer.since(3)) return [];
    const given = [this.keywords.raw('mask')].flat();
    return this.flows.map((flow, i) => this.asMask(given[i]) ?? flow.mask);
  }

  get mask(): Value | undefined {
    return this.masks[0];
  }

  /** A result that has the input's mask only in some versions. */
  withMask(value: Value, keeps: boolean): Flow {
    return new Flow(value, keeps ? this.mask : undefined);
  }

  asMask(given: unknown): Value | undefined {
    if (given === undefined || given === null) return undefined;
    if (!(given instanceof Flow)) fail('unsupported', 'a mask that is a constant is not supported');
    return ops.castTo(this.b, given.value, 'bool');
  }

  /** The tensors of an argument other than the first. */
  tensors(name: string): Flow[] {
    return leavesOf(this.keywords.raw(name), Flow);
  }

  /** A variable, if the layer has it. It must have the `shape` given, in which -1 is any size. */
  optional(name: string, shape?: readonly number[]): Value | undefined {
    const { tensor } = this.layer.variables.find((variable) => variable.name === name) ?? {};
    if (!tensor) return undefined;
    if (shape && (shape.length !== tensor.rank || shape.some((size, i) => size !== -1 && size !== tensor.dims[i]))) {
      const [has, needs] = [formatShape(tensor.dims), formatShape(shape).replaceAll('-1', '?')];
      const hint = 'The weights may belong to another model.';
      fail('invalid-model', `'${name}' has the shape ${has}, and the layer needs ${needs}`, { hint });
    }
    return ops.castTo(this.b, this.b.constant(tensor, `${this.layer.path}/${name}`), this.dtype);
  }

  weight(name: string, shape?: readonly number[]): Value {
    return this.optional(name, shape) ?? fail('invalid-model', `the weight '${name}' is missing`);
  }

  /** A call to a layer within this one. */
  part(part: string | Layer, first: Argument, kwargs: Arguments<Flow>['kwargs'] = {}): Call {
    const layer = typeof part === 'string' ? this.layer.parts.find(({ slot }) => slot === part)?.layer : part;
    const context = { ...this.context, training: this.training };
    return new Call(context, layer ?? malformed(`the layer has no '${part}'`), { args: [first], kwargs });
  }

  /** Fails on any setting or argument that was not read. */
  finish(): void {
    // These settings decide which variables and parts there are, and have been read for that.
    this.config.ignore('use_bias', 'layer', 'layers');
    this.config.finish();
    this.keywords.ignore('mask', 'name');
    this.keywords.finish();
  }

  run(): Flow[] {
    const { call, keepsMask, hasNoPolicy } = this.#kind;
    const results = [call(this)].flat();
    this.finish();
    const floats = leavesOf([this.arguments.args, this.arguments.kwargs], Flow).filter(({ value }) =>
      isFloat(value.dtype),
    );
    const inherited = floats.every(({ narrow }) => narrow) ? floats[0]?.narrow : undefined;
    const own = /b?float16$/.exec(policyOf(this.layer.spec) ?? '')?.[0] as Flow['narrow'];
    return results.map((result) => {
      if (result instanceof Flow && (hasNoPolicy || (this.flows.includes(result) && result.narrow === own)))
        return result;
      const flow =
        result instanceof Flow
          ? new Flow(result.value, result.mask)
          : new Flow(result, keepsMask ? this.mask : undefined);
      if (isFloat(flow.value.dtype)) flow.narrow = hasNoPolicy ? inherited : own;
      return flow;
    });
  }
}
