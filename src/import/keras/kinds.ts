// Finds the converter for a layer, or the reason why there is none.

import { isKerasModule, signOfCustomClass } from './builtins.ts';
import type { Layer, LayerKinds } from './call.ts';
import type { CustomLayers } from './custom-layers.ts';
import { KERAS_OPERATIONS } from './functions/keras-ops.ts';
import { TF_FUNCTIONS, TF_OP_LAYER } from './functions/tensorflow.ts';
import { inKeras1, RETIRED_LAYERS } from './keras-1/layers.ts';
import { LAMBDA } from './lambda/index.ts';
import { ACTIVATION_LAYERS } from './layers/activations.ts';
import { ATTENTION } from './layers/attention.ts';
import { AUDIO } from './layers/audio.ts';
import { CELLS, INNER_CELLS } from './layers/cells.ts';
import { CONVOLUTIONS } from './layers/convolutions.ts';
import { APPLICATION_LAYERS, CORE } from './layers/core.ts';
import { customKind } from './layers/custom.ts';
import { IMAGES } from './layers/images.ts';
import { LOOKUPS } from './layers/lookups.ts';
import { MERGES } from './layers/merges.ts';
import { NOISE } from './layers/noise.ts';
import { NORMALIZATIONS } from './layers/normalizations.ts';
import { POOLS } from './layers/pools.ts';
import { PREPROCESSING } from './layers/preprocessing.ts';
import { RECURRENT } from './layers/recurrent.ts';
import { RESHAPING } from './layers/reshaping.ts';
import { variantOf } from './layers/variants.ts';
import { isOperation, MODEL } from './model.ts';
import type { LayerSpec, Writer } from './spec.ts';

/** Every built-in layer, by family. */
export const LAYER_FAMILIES: Readonly<Record<string, LayerKinds>> = {
  Models: { Sequential: MODEL, Functional: MODEL, Model: MODEL, Pipeline: MODEL },
  Core: { ...CORE, ...NOISE, ...APPLICATION_LAYERS, Lambda: LAMBDA, TensorFlowOpLayer: TF_OP_LAYER },
  Activations: ACTIVATION_LAYERS,
  Convolutions: CONVOLUTIONS,
  Pooling: POOLS,
  Normalisation: NORMALIZATIONS,
  Merges: MERGES,
  Reshaping: RESHAPING,
  Attention: ATTENTION,
  Recurrent: { ...RECURRENT, ...CELLS },
  Preprocessing: { ...PREPROCESSING, ...LOOKUPS, ...AUDIO, ...IMAGES },
};

const LAYERS: LayerKinds = Object.assign({}, INNER_CELLS, ...Object.values(LAYER_FAMILIES));

const FUNCTION_LAYERS = ['TFOpLambda', 'SlicingOpLambda'];

const lookUp = <T>(table: Readonly<Record<string, T>>, name: unknown): T | undefined =>
  typeof name === 'string' && Object.hasOwn(table, name) ? table[name] : undefined;

export function kindOf(spec: LayerSpec, writer: Writer, custom: CustomLayers = {}): Layer['kind'] {
  const { className, name, config, entry } = spec;
  const registered = lookUp(custom, name) ?? lookUp(custom, entry.registered_name) ?? lookUp(custom, className);
  if (registered) return customKind(registered);
  // Someone's own class may have the name of a built-in one.
  const isBuiltIn = !('module' in entry) || isKerasModule(entry.module);
  const isAmbiguous = Object.hasOwn(APPLICATION_LAYERS, className) && !('module' in entry);
  const unknown = `'${className}' is a custom layer, whose code the file does not hold`;
  if (!isBuiltIn || isAmbiguous) return unknown;
  if (FUNCTION_LAYERS.includes(className))
    return lookUp(TF_FUNCTIONS, config.function) ?? `the function tf.${config.function} is not supported`;
  const kind = lookUp(LAYERS, className);
  if (!writer.since(2)) {
    const old = lookUp(RETIRED_LAYERS, className) ?? kind;
    return old && ('module' in entry || old === MODEL) ? inKeras1(old, spec, writer) : unknown;
  }
  if (isOperation(spec, writer)) {
    const operation = lookUp(KERAS_OPERATIONS, className);
    // A few layers save as little as an operation does.
    if (operation || !kind || 'module' in entry) return operation ?? `the operation '${className}' is not supported`;
  }
  if (!kind) return 'module' in entry ? `the layer '${className}' is not supported` : unknown;
  const sign = 'module' in entry ? undefined : signOfCustomClass(spec, writer);
  return sign ? `${unknown}: ${sign}` : variantOf(kind, spec, writer);
}
