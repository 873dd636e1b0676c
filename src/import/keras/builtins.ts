// Tells Keras's own layers from someone's classes of the same names.
import type { LayerSpec, Writer } from './spec.ts';

export const isKerasModule = (module: unknown): boolean => /^(tf_keras|keras|tensorflow)(\.|$)/.test(String(module));

/** A setting's name, or all that it has had. */
type Setting = string | readonly string[];

type BuiltIn = readonly [names: RegExp, settings: readonly Setting[], since?: readonly [major: number, minor: number]];

/** The settings that every version of a layer saves, and the first Keras that has it. The first row that fits counts. */
const BUILT_INS: readonly BuiltIn[] = [
  [/^(Sequential|Functional|Model)$/, ['layers']],
  [/^Pipeline$/, ['layers'], [3, 0]],
  [/^Identity$/, [], [2, 12]],
  [/^ActivityRegularization$/, ['l1', 'l2']],
  [/^(Alpha|Gaussian|Spatial)?Dropout(.D)?$/, ['rate']],
  [/^GaussianNoise$/, ['stddev']],
  [/^Dense$/, ['units', 'activation', 'use_bias', 'kernel_initializer']],
  [/^TernaryDense$/, ['units', 'threshold', 'kernel_initializer'], [3, 0]],
  [/^EinsumDense$/, ['equation', 'output_shape', 'bias_axes']],
  [/^Embedding$/, ['input_dim', 'output_dim', 'mask_zero', 'embeddings_initializer']],
  [/^ReversibleEmbedding$/, ['input_dim', 'output_dim', 'mask_zero', 'tie_weights'], [3, 0]],
  [/^Lambda$/, ['function']],
  [/^Masking$/, ['mask_value']],
  [/^(TimeDistributed|Bidirectional)$/, ['layer']],
  [/^Activation$/, ['activation']],
  [/^ReLU$/, ['max_value']],
  [/^LeakyReLU$/, [['alpha', 'negative_slope']]],
  [/^ThresholdedReLU$/, ['theta']],
  [/^PReLU$/, ['alpha_initializer', 'shared_axes']],
  [/^(Softmax|Concatenate)$/, ['axis']],
  [/Conv.D|^LocallyConnected|^ConvLSTM/, ['kernel_size', 'strides', 'padding', 'activation', 'use_bias']],
  [/^(Max|Average)Pooling/, ['pool_size', 'strides', 'padding']],
  [/^Global.*Pooling[23]D$/, ['data_format']],
  [/^Adaptive/, ['output_size', 'data_format'], [3, 0]],
  [/BatchNormalization/, ['axis', 'momentum', 'epsilon', 'center', 'scale']],
  [/^LayerNormalization$/, ['axis', 'epsilon', 'center', 'scale', 'gamma_initializer']],
  [/^GroupNormalization$/, ['groups', 'axis', 'epsilon', 'center', 'scale'], [2, 11]],
  [/^RMSNormalization$/, ['axis', 'epsilon'], [3, 0]],
  [/^UnitNormalization$/, ['axis'], [2, 9]],
  [/^SpectralNormalization$/, ['layer', 'power_iterations'], [2, 13]],
  [/^Dot$/, ['axes', 'normalize']],
  [/^Reshape$/, ['target_shape']],
  [/^Permute$/, ['dims']],
  [/^RepeatVector$/, ['n']],
  [/^ZeroPadding/, ['padding']],
  [/^Cropping/, ['cropping']],
  [/^UpSampling/, ['size']],
  [/^(Additive)?Attention$/, ['use_scale']],
  [/^MultiHeadAttention$/, ['num_heads', 'key_dim', 'value_dim', 'attention_axes'], [2, 4]],
  [/^GroupedQueryAttention$/, ['head_dim', 'num_query_heads', 'num_key_value_heads'], [3, 0]],
  [/^(SimpleRNN|GRU|LSTM)(Cell)?$/, ['units', 'activation', 'use_bias', 'recurrent_initializer']],
  [/^CuDNN/, ['units', 'recurrent_initializer']],
  [/^RNN$/, ['cell', 'return_sequences']],
  [/^StackedRNNCells$/, ['cells']],
  [/^Rescaling$/, ['scale']],
  [/^Normalization$/, ['axis']],
  [/^Discretization$/, ['bin_boundaries']],
  [/^(Integer|String)Lookup$/, ['num_oov_indices', 'mask_token']],
  [/^TextVectorization$/, ['standardize', 'split', 'output_mode']],
  [/^Hash(ing|edCrossing)$/, ['num_bins']],
  [/^CategoryEncoding$/, ['num_tokens', 'output_mode']],
  [/^Resizing$/, ['height', 'width', 'interpolation']],
  [/^(Center|Random)Crop$/, ['height', 'width']],
  [/^(AutoContrast|Solarization)$/, ['value_range'], [3, 0]],
  [/^Random(Brightness|Contrast|Height|Rotation|Width)$/, ['factor']],
  [/^Random(Translation|Zoom)$/, ['height_factor', 'width_factor']],
  [/^RandomFlip$/, ['mode']],
  [/^(Random|RandAugment|AugMix|CutMix|MixUp)/, ['seed'], [3, 0]],
  [/^STFTSpectrogram$/, ['mode', 'frame_length', 'frame_step'], [3, 0]],
  [/^MelSpectrogram$/, ['fft_length', 'sequence_stride', 'num_mel_bins'], [3, 0]],
];

/** What shows that a layer is not the built-in one of its name, where the file names no module. */
export function signOfCustomClass({ className, config }: LayerSpec, writer: Writer): string | undefined {
  const [, settings = [], since] = BUILT_INS.find(([names]) => names.test(className)) ?? [];
  const missing = settings.map((setting) => [setting].flat()).find((keys) => !keys.some((key) => key in config));
  if (missing) return `the built-in one always saves '${missing.join("' or '")}'`;
  return since && !writer.since(...since) ? `the built-in one came with Keras ${since.join('.')} or later` : undefined;
}
