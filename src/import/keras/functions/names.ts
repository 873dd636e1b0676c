// The names of the functions that are one of TensorFlow's operators.

export type Names = readonly [operator: string, inTfMath: string, inKerasOps?: string];

/** These turn integers into floats. */
export const REAL_UNARY: readonly Names[] = [
  ['Exp', 'exp', 'Exp'],
  ['Expm1', 'expm1', 'Expm1'],
  ['Log', 'log', 'Log'],
  ['Log1p', 'log1p', 'Log1p'],
  ['Sqrt', 'sqrt', 'Sqrt'],
  ['Rsqrt', 'rsqrt', 'Rsqrt'],
  ['Erf', 'erf', 'Erf'],
  ['Erfc', 'erfc', 'Erfc'],
  ['Reciprocal', 'reciprocal', 'Reciprocal'],
  ['Floor', 'floor', 'Floor'],
  ['Ceil', 'ceil', 'Ceil'],
  ['Sin', 'sin', 'Sin'],
  ['Cos', 'cos', 'Cos'],
  ['Tan', 'tan', 'Tan'],
  ['Asin', 'asin', 'Arcsin'],
  ['Acos', 'acos', 'Arccos'],
  ['Atan', 'atan', 'Arctan'],
  ['Sinh', 'sinh', 'Sinh'],
  ['Cosh', 'cosh', 'Cosh'],
  ['Tanh', 'tanh', 'Tanh'],
  ['Asinh', 'asinh', 'Arcsinh'],
  ['Acosh', 'acosh', 'Arccosh'],
  ['Atanh', 'atanh', 'Arctanh'],
  ['Sigmoid', 'sigmoid', 'Sigmoid'],
  ['Softplus', 'softplus', 'Softplus'],
  ['IsNan', 'is_nan', 'Isnan'],
  ['IsInf', 'is_inf', 'Isinf'],
  ['IsFinite', 'is_finite', 'Isfinite'],
];

export const UNARY: readonly Names[] = [
  ['Abs', 'abs', 'Absolute'],
  ['Neg', 'negative', 'Negative'],
  ['Sign', 'sign', 'Sign'],
  ['Square', 'square', 'Square'],
];

export const BINARY: readonly Names[] = [
  ['AddV2', 'add', 'Add'],
  ['Sub', 'subtract', 'Subtract'],
  ['Mul', 'multiply', 'Multiply'],
  ['Pow', 'pow', 'Power'],
  ['Maximum', 'maximum', 'Maximum'],
  ['Minimum', 'minimum', 'Minimum'],
  ['FloorDiv', 'floordiv', 'FloorDivide'],
  ['FloorMod', 'floormod', 'Mod'],
  ['SquaredDifference', 'squared_difference'],
];

export const COMPARISONS: readonly Names[] = [
  ['Equal', 'equal', 'Equal'],
  ['NotEqual', 'not_equal', 'NotEqual'],
  ['Less', 'less', 'Less'],
  ['LessEqual', 'less_equal', 'LessEqual'],
  ['Greater', 'greater', 'Greater'],
  ['GreaterEqual', 'greater_equal', 'GreaterEqual'],
];

export const DIVISIONS: readonly Names[] = [
  ['RealDiv', 'truediv', 'TrueDivide'],
  ['RealDiv', 'divide', 'Divide'],
  ['DivNoNan', 'divide_no_nan', 'DivideNoNan'],
];

export const LOGICAL: readonly Names[] = [
  ['LogicalAnd', 'logical_and', 'LogicalAnd'],
  ['LogicalOr', 'logical_or', 'LogicalOr'],
  ['NotEqual', 'logical_xor', 'LogicalXor'],
];

export const REDUCTIONS: readonly Names[] = [
  ['Sum', 'reduce_sum', 'Sum'],
  ['Mean', 'reduce_mean', 'Mean'],
  ['Prod', 'reduce_prod', 'Prod'],
  ['Max', 'reduce_max', 'Max'],
  ['Min', 'reduce_min', 'Min'],
  ['Any', 'reduce_any', 'Any'],
  ['All', 'reduce_all', 'All'],
];
