// What a layer's settings may add to it: LoRA's factors, quantised weights, or an activation that has weights.
import { isJsonObject } from '../../../codec/json.ts';
import type { LayerKind } from '../call.ts';
import { type LayerSpec, specOf, type Writer } from '../spec.ts';
import { quantisationOf } from '../types.ts';
import { quantisedLayers } from './quantised.ts';

/** An `.h5` file keeps the factors apart, and a `.keras` file has them added in. */
function withLora(kind: LayerKind, { className }: LayerSpec): LayerKind {
  const adapted = className.endsWith('Embedding') ? 'embeddings' : 'kernel';
  const factors = [`lora_${adapted}_a`, `lora_${adapted}_b`];
  return {
    ...kind,
    variables: (config) => ({ ...kind.variables?.(config), [factors[0]]: true, [factors[1]]: true }),
    frozen: [...(kind.frozen ?? []), adapted],
    optional: factors,
  };
}

/** The layers that apply their `activation` themselves, and not in a cell. */
const ACTIVATING = /Dense$|Conv\dD|^Activation$/;

/** The kind of a built-in layer as its settings make it, or the reason why there is none. */
export function variantOf(plain: LayerKind, spec: LayerSpec, writer: Writer): LayerKind | string {
  const { className, config } = spec;
  const mode = quantisationOf(spec);
  if (mode && !Object.hasOwn(quantisedLayers(mode, writer), className))
    return `a ${className} that is quantised to ${mode} is not supported`;
  const kind = mode ? quantisedLayers(mode, writer)[className] : config.lora_rank ? withLora(plain, spec) : plain;
  const { activation } = config;
  if (!isJsonObject(activation) || activation.class_name !== 'PReLU' || !ACTIVATING.test(className)) return kind;
  // Keras 3 builds an activation only when the model first runs.
  return { ...kind, parts: () => [['activation', { ...specOf(activation), mayBeUnbuilt: writer.since(3) }]] };
}
