// Operators by how far the standard fixes their results.

/** A pattern that matches any of these names, which may be patterns themselves. */
export const named = (...lists) => new RegExp(`^(${lists.join(' ').trim().split(/\s+/).join('|')})$`);

const MOVES = `Identity Constant ConstantOfShape EyeLike Shape Size Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile
  Slice Split Concat Pad CenterCropPad Crop DynamicSlice Gather.* Compress Trilu DepthToSpace SpaceToDepth Scatter
  ReverseSequence TensorScatter Sequence.* SplitToSequence ConcatFromSequence Neg Abs BitCast Random.* Dropout`;

/** They pick one of their operands, and between zeros of two signs they may pick either. */
const CHOICES = 'Where Max Min Relu Clip ReduceMax ReduceMin MaxPool GlobalMaxPool MaxRoiPool MaxUnpool TopK';

/** Their results jump as their operands change, so an operand's last bit can matter. */
const DECISIONS = `Floor Ceil Round Sign Equal Less.* Greater.* IsNaN IsInf ArgMax ArgMin Hardmax NonZero Unique OneHot
  Mod ThresholdedRelu QuantizeLinear NonMaxSuppression`;

export const isMove = named(MOVES);
const isChoice = named(CHOICES);
export const isDecision = named(DECISIONS);
export const isCast = named('Cast CastLike');

/** IEEE 754 fixes every bit of their results. */
export const isCorrectlyRounded = named('Add Sub Mul Div Sqrt Reciprocal');

/** They only add and multiply, so on small whole numbers they are exact in any order. */
export const isSumOfProducts = named('Sum MatMul Einsum Conv ConvTranspose ReduceSum ReduceL1 ReduceSumSquare CumSum');

/** Functions of one element, or of two, that are computed to a few units in the last place. */
export const isFunction =
  named(`Exp Log Pow Erf Sigmoid A?(Sin|Cos|Tan|sin|cos|tan)h? Softsign Softplus Elu Selu Celu Gelu Mish
  Swish HardSigmoid HardSwish LeakyRelu PRelu Shrink`);

/** Whether it computes nothing that could round. A cast rounds, but only in one way. */
export const isExact = ({ type, attrs }) =>
  [isMove, isChoice, isDecision, isCast].some((kind) => kind.test(type)) ||
  (type.startsWith('Scatter') && !['add', 'mul'].includes(attrs.reduction));
