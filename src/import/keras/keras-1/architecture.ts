// Respells an architecture of Keras 1 as Keras 2 would, so that the same converters serve both.
import { isJsonObject, type Json, type JsonObject } from '../../../codec/json.ts';
import { BUILT_IN, listIn, malformed } from '../spec.ts';

type Settings = Record<string, Json | undefined>;

const CLASSES = new Map([
  ['Convolution1D', 'Conv1D'],
  ['Convolution2D', 'Conv2D'],
  ['Convolution3D', 'Conv3D'],
  ['AtrousConvolution1D', 'Conv1D'],
  ['AtrousConvolution2D', 'Conv2D'],
  ['SeparableConvolution2D', 'SeparableConv2D'],
  ['TimeDistributedDense', 'Dense'],
]);

/** The others stay a Merge. */
const MERGES = new Map<unknown, string>([
  ['sum', 'Add'],
  ['mul', 'Multiply'],
  ['ave', 'Average'],
  ['max', 'Maximum'],
  ['concat', 'Concatenate'],
]);

const OWN_CLASSES = new RegExp(
  '^(Model|Sequential|InputLayer|Merge|Lambda|Masking|Activation|ActivityRegularization|Reshape|Permute|Flatten|' +
    'RepeatVector|(Maxout|TimeDistributed)?Dense|Highway|Embedding|(Gaussian)?Dropout|GaussianNoise|' +
    'BatchNormalization|SimpleRNN|GRU|LSTM|TimeDistributed|Bidirectional|(Leaky|P|S|Thresholded)ReLU|ELU|' +
    'ParametricSoftplus|((Atrous|Separable)?Convolution|Deconvolution|LocallyConnected|ConvLSTM|SpatialDropout|' +
    '(Global)?(Max|Average)Pooling|UpSampling|ZeroPadding|Cropping)[123]D)$',
);

const SETTINGS = new Map([
  ['input_dtype', 'dtype'],
  ['bias', 'use_bias'],
  ['nb_filter', 'filters'],
  ['filter_length', 'kernel_size'],
  ['border_mode', 'padding'],
  ['subsample', 'strides'],
  ['subsample_length', 'strides'],
  ['stride', 'strides'],
  ['atrous_rate', 'dilation_rate'],
  ['pool_length', 'pool_size'],
  ['length', 'size'],
  ['inner_activation', 'recurrent_activation'],
  ['consume_less', 'implementation'],
  ['dropout_W', 'dropout'],
  ['dropout_U', 'recurrent_dropout'],
  ['p', 'rate'],
  ['sigma', 'stddev'],
]);

/** What only training reads, or repeats the input's shape. */
const UNREAD = /(^|_)init$|^(transform_bias|input_length|dropout)$/;
const KERNEL_SIZES = ['nb_row', 'nb_col', 'kernel_dim1', 'kernel_dim2', 'kernel_dim3'];
const DATA_FORMATS = new Map<unknown, string>([
  ['th', 'channels_first'],
  ['tf', 'channels_last'],
]);

/** These took their order of axes from the user's keras.json, and did not save it. */
const OMITS_ORDERING = /^(UpSampling|ZeroPadding|Cropping)[23]D$/;

function marginsOf(className: string, padding: Json | undefined): Json | undefined {
  const sides = className.endsWith('1D') ? ['left', 'right'] : ['top', 'bottom', 'left', 'right'];
  const amounts = isJsonObject(padding) ? sides.map((side) => padding[`${side}_pad`] ?? 0) : padding;
  return Array.isArray(amounts) && amounts.length === 4 ? [amounts.slice(0, 2), amounts.slice(2)] : amounts;
}

/** The first versions saved a function's code alone. */
const functionOf = (saved: Json | undefined, type: Json | undefined) =>
  type === 'lambda' && typeof saved === 'string' ? [saved] : saved;

function mergeOf({ name, mode, mode_type: type, concat_axis, dot_axes, ...rest }: Settings): [string, Settings] {
  const className = MERGES.get(mode);
  if (className) return [className, mode === 'concat' ? { name, axis: concat_axis } : { name }];
  if (type === 'raw' || type === undefined) return ['Merge', { name, mode, axes: dot_axes }];
  const mask = functionOf(rest.output_mask, rest.output_mask_type);
  return ['Lambda', { name, function: functionOf(mode, type), arguments: rest.arguments, mask }];
}

function layerOf(className: string, given: JsonObject, ordering: Json | undefined): [string, Settings] {
  if (className === 'Merge') return mergeOf(given);
  const kept = Object.entries(given).filter(([key]) => !UNREAD.test(key) && !KERNEL_SIZES.includes(key));
  const { dim_ordering, output_dim, input_dim, ...config }: Settings = Object.fromEntries(
    kept.map(([key, value]) => [SETTINGS.get(key) ?? key, value]),
  );
  const kernel = KERNEL_SIZES.flatMap((key) => given[key] ?? []);
  if (kernel.length > 0) config.kernel_size = kernel;
  if (dim_ordering !== undefined || OMITS_ORDERING.test(className))
    config.data_format = DATA_FORMATS.get(dim_ordering ?? ordering) ?? 'that of keras.json';
  if (className.startsWith('ZeroPadding')) config.padding = marginsOf(className, config.padding);
  if (className === 'Lambda') config.function = functionOf(config.function, config.function_type);
  if (className === 'BatchNormalization' && !config.mode) config.mode = undefined;
  if (className === 'Embedding') Object.assign(config, { input_dim, output_dim });
  else config.units = output_dim;
  return [CLASSES.get(className) ?? className, config];
}

const entriesIn = (config: Json | undefined): JsonObject[] =>
  listIn(isJsonObject(config) ? config.layers : config, 'layers').map((entry) =>
    isJsonObject(entry) ? entry : malformed('a layer is no object'),
  );

const configOf = ({ config }: JsonObject): JsonObject => (isJsonObject(config) ? config : {});

/** A Sequential may start with a Merge that holds other models. Their layers are listed in the order of their weights. */
function asFunctional(sequential: JsonObject): JsonObject {
  const layers = new Map<Json, JsonObject & { inbound_nodes: Json[] }>();
  const inputs = new Map<Json, Json>();
  const call = (entry: JsonObject, links: readonly Json[]): Json => {
    const name = entry.name ?? configOf(entry).name ?? `${entry.class_name}_${layers.size}`;
    const layer = layers.get(name) ?? { ...entry, name, inbound_nodes: [] };
    layers.set(name, layer);
    if (entry.class_name === 'InputLayer') inputs.set(name, [name, 0, 0]);
    return entry.class_name === 'InputLayer' ? [name, 0, 0] : [name, layer.inbound_nodes.push(links) - 1, 0];
  };
  const outputOf = (model: JsonObject): Json => {
    const config = configOf(model);
    if (model.class_name === 'Model') {
      for (const entry of entriesIn(config))
        layers.set(String(entry.name), { ...entry, inbound_nodes: [...listIn(entry.inbound_nodes, 'inbound_nodes')] });
      for (const link of listIn(config.input_layers, 'input_layers')) inputs.set(listIn(link, 'a link')[0], link);
      return listIn(config.output_layers, 'output_layers')[0];
    }
    const [first, ...rest] = model.class_name === 'Sequential' ? entriesIn(model.config) : [model];
    const { name, batch_input_shape, input_dtype = 'float32' } = configOf(first ?? malformed('a Sequential is empty'));
    const input = { class_name: 'InputLayer', config: { name: `${name}_input`, batch_input_shape, input_dtype } };
    const sources = () => (first.class_name === 'Merge' ? entriesIn(first.config).map(outputOf) : [call(input, [])]);
    const start = call(first, first.class_name === 'InputLayer' ? [] : sources());
    return rest.reduce<Json>((link, entry) => call(entry, [link]), start);
  };
  const output_layers = [outputOf(sequential)];
  const config = { layers: [...layers.values()], input_layers: [...inputs.values()], output_layers };
  return { ...sequential, class_name: 'Model', config };
}

function* orderingsIn(json: Json | undefined): Generator<Json> {
  if (isJsonObject(json) && json.dim_ordering) yield json.dim_ordering;
  if (typeof json === 'object' && json !== null) for (const item of Object.values(json)) yield* orderingsIn(item);
}

export function respelt(architecture: Json | undefined): Json {
  const [ordering, another] = new Set(orderingsIn(architecture));
  const respell = (entry: Json | undefined): JsonObject => {
    if (!isJsonObject(entry)) return malformed('a layer is no object');
    const className = String(entry.class_name);
    if (!OWN_CLASSES.test(className)) return entry;
    if (className === 'Sequential' && entriesIn(entry.config)[0]?.class_name === 'Merge')
      return respell(asFunctional(entry));
    if (className === 'Sequential' || className === 'Model')
      return { ...entry, config: { ...configOf(entry), layers: entriesIn(entry.config).map(respell) } };
    const [class_name, settings] = layerOf(className, configOf(entry), another ? undefined : ordering);
    if (settings.layer) settings.layer = respell(settings.layer);
    const config = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
    return { ...entry, ...BUILT_IN, class_name, config: config as JsonObject };
  };
  return respell(architecture);
}
