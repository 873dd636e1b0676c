// Written by record/onnx_signatures.py from onnx 1.24.0 and onnxruntime 1.32.0. signatures.ts explains the columns.

export const TYPE_GROUPS: Readonly<Record<string, string>> = {
  floats: 'float16 float32 float64',
  ints: 'int8 int16 int32 int64',
  uints: 'uint8 uint16 uint32 uint64',
  numbers: 'floats ints uints',
  plain: 'numbers bool string',
  float8s: 'float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz',
  int4s: 'int4 uint4',
  int2s: 'int2 uint2',
};

export const SIGNATURE_TABLE = `
Abs 6|T|T||T=numbers; Abs 13|"|"||T=bfloat16,numbers/bfloat16
Acos 7|T|T||T=floats/float64; Acos 22|"|"||T=bfloat16,floats/bfloat16,float64
Acosh 9|T|T||T=floats/float64; Acosh 22|"|"||T=bfloat16,floats/bfloat16,float64
Add 7|T T|T||T=floats,int32,int64,uint32,uint64; Add 13|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16
Add 14|"|"||T=bfloat16,numbers/bfloat16
AffineGrid 20|T1 T2|T1|align_corners|T1=bfloat16,floats/bfloat16 T2=int64
And 7|T T|T1||T=bool T1=bool
ArgMax 1|T|int64|axis keepdims|T=numbers/int16,uint16,uint32,uint64; ArgMax 12|"|"|axis keepdims select_last_index|"
ArgMax 13|"|"|"|T=bfloat16,numbers/bfloat16,int16,uint16,uint32,uint64
ArgMin 1|T|int64|axis keepdims|T=numbers/int16,uint16,uint32,uint64; ArgMin 12|"|"|axis keepdims select_last_index|"
ArgMin 13|"|"|"|T=bfloat16,numbers/bfloat16,int16,uint16,uint32,uint64
Asin 7|T|T||T=floats/float64; Asin 22|"|"||T=bfloat16,floats/bfloat16,float64
Asinh 9|T|T||T=floats/float64; Asinh 22|"|"||T=bfloat16,floats/bfloat16,float64
Atan 7|T|T||T=floats/float64; Atan 22|"|"||T=bfloat16,floats/bfloat16,float64
Atanh 9|T|T||T=floats/float64; Atanh 22|"|"||T=bfloat16,floats/bfloat16,float64
Attention 23|T1 T1 T2 U? T1? T2?|T1 T1? T2? T1?|is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision|T1=bfloat16,floats/bfloat16,float64 T2=bfloat16,floats/bfloat16,float64 U=bfloat16,bool,numbers/bfloat16,float64,ints,uints
Attention 24|T1 T1 T2 U? T1? T2? int64?|"|"|"
Attention 25|"|"|is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision|"
AveragePool 7|T|T|auto_pad count_include_pad kernel_shape! pads strides|T=floats/float64
AveragePool 10|"|"|auto_pad ceil_mode count_include_pad kernel_shape! pads strides|"
AveragePool 19|"|"|auto_pad ceil_mode count_include_pad dilations kernel_shape! pads strides|"
AveragePool 22|"|"|"|T=bfloat16,floats/bfloat16,float64
BatchNormalization 7|T T T T T|T T? T? T? T?|epsilon momentum spatial|T=floats
BatchNormalization 9|"|"|epsilon momentum|"
BatchNormalization 14|T T T U U|T U? U?|epsilon momentum training_mode|T=bfloat16,floats/bfloat16 U=bfloat16,floats/bfloat16
BatchNormalization 15|T T1 T1 T2 T2|T T2? T2?|"|T=bfloat16,floats/bfloat16 T1=bfloat16,floats/bfloat16 T2=bfloat16,floats/bfloat16
Bernoulli 15|T1|T2|dtype seed|T1=floats T2=bfloat16,bool,numbers
Bernoulli 22|"|"|"|T1=bfloat16,floats T2=bfloat16,bool,numbers
BitCast 26|T1|T2|to!|T1=bfloat16,bool,float4e2m1,float8e8m0,float8s,int2s,int4s,numbers/bool T2=bfloat16,bool,float4e2m1,float8e8m0,float8s,int2s,int4s,numbers/bool
BitShift 11|T T|T|direction!|T=uints; BitShift 28|"|"|"|T=ints,uints
BitwiseAnd 18|T T|T||T=ints,uints
BitwiseNot 18|T|T||T=ints,uints
BitwiseOr 18|T T|T||T=ints,uints
BitwiseXor 18|T T|T||T=ints,uints
BlackmanWindow 17|T1|T2|output_datatype periodic|T1=int32,int64 T2=bfloat16,numbers/bfloat16
Cast 6|T1|T2|to!|T1=bool,numbers T2=bool,numbers; Cast 9|"|"|"|T1=plain T2=plain
Cast 13|"|"|"|T1=bfloat16,plain T2=bfloat16,plain
Cast 19|"|"|saturate to!|T1=bfloat16,float8s,plain T2=bfloat16,float8s,plain
Cast 21|"|"|"|T1=bfloat16,float8s,int4s,plain T2=bfloat16,float8s,int4s,plain
Cast 23|"|"|"|T1=bfloat16,float4e2m1,float8s,int4s,plain T2=bfloat16,float4e2m1,float8s,int4s,plain
Cast 24|"|"|round_mode saturate to!|T1=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain T2=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain
Cast 25|"|"|"|T1=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain T2=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain
CastLike 15|T1 T2|T2||T1=bfloat16,plain T2=bfloat16,plain
CastLike 19|"|"|saturate|T1=bfloat16,float8s,plain T2=bfloat16,float8s,plain
CastLike 21|"|"|"|T1=bfloat16,float8s,int4s,plain T2=bfloat16,float8s,int4s,plain
CastLike 23|"|"|"|T1=bfloat16,float4e2m1,float8s,int4s,plain T2=bfloat16,float4e2m1,float8s,int4s,plain
CastLike 24|"|"|round_mode saturate|T1=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain T2=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain
CastLike 25|"|"|"|T1=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain T2=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain
CausalConvWithState 27|T T T? T?|T T|activation|T=bfloat16,float16,float32
CausalConvWithState 29|"|"|activation dilation|"
Ceil 6|T|T||T=floats; Ceil 13|"|"||T=bfloat16,floats/bfloat16
Celu 12|T|T|alpha|T=float32; Celu 28|"|"|"|T=bfloat16,floats
CenterCropPad 18|T Tind|T|axes|T=bfloat16,plain Tind=int32,int64
Clip 6|T|T|max min|T=floats/float64; Clip 11|T T? T?|"||"; Clip 12|"|"||T=numbers/int16,uint16
Clip 13|"|"||T=bfloat16,numbers/bfloat16,int16,uint16
Col2Im 18|T int64 int64|T|dilations pads strides|T=bfloat16,plain/bfloat16,bool,float64,ints,uints
Compress 9|T T1|T|axis|T=plain T1=bool; Compress 28|"|"|"|T=bfloat16,plain T1=bool
Concat 4|T*|T|axis!|T=plain; Concat 13|"|"|"|T=bfloat16,plain
ConcatFromSequence 11|S|T|axis! new_axis|S=list T=plain
Constant 1||T|value!|T=floats; Constant 9||"|"|T=plain; Constant 11||"|sparse_value value|"
Constant 12||"|sparse_value value value_float value_floats value_int value_ints value_string value_strings|"
Constant 13||"|"|T=bfloat16,plain; Constant 19||"|"|T=bfloat16,float8s,plain
Constant 21||"|"|T=bfloat16,float8s,int4s,plain; Constant 23||"|"|T=bfloat16,float4e2m1,float8s,int4s,plain
Constant 24||"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain
Constant 25||"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain
ConstantOfShape 9|T1|T2|value|T1=int64 T2=bool,numbers
ConstantOfShape 20|"|"|"|T1=int64 T2=bfloat16,bool,float8s,numbers
ConstantOfShape 21|"|"|"|T1=int64 T2=bfloat16,bool,float8s,int4s,numbers
ConstantOfShape 23|"|"|"|T1=int64 T2=bfloat16,bool,float4e2m1,float8s,int4s,numbers
ConstantOfShape 24|"|"|"|T1=int64 T2=bfloat16,bool,float4e2m1,float8e8m0,float8s,int4s,numbers
ConstantOfShape 25|"|"|"|T1=int64 T2=bfloat16,bool,float4e2m1,float8e8m0,float8s,int2s,int4s,numbers
Conv 1|T T T?|T|auto_pad dilations group kernel_shape pads strides|T=floats/float64
Conv 22|"|"|"|T=bfloat16,floats/bfloat16,float64
ConvInteger 10|T1 T2 T1? T2?|T3|auto_pad dilations group kernel_shape pads strides|T1=int8,uint8 T2=int8,uint8 T3=int32
ConvTranspose 1|T T T?|T|auto_pad dilations group kernel_shape output_padding output_shape pads strides|T=floats/float64
ConvTranspose 22|"|"|"|T=bfloat16,floats/bfloat16,float64
Cos 7|T|T||T=floats; Cos 22|"|"||T=bfloat16,floats/bfloat16
Cosh 9|T|T||T=floats/float64; Cosh 22|"|"||T=bfloat16,floats/bfloat16,float64
CumProd 26|T T2|T|exclusive reverse|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16 T2=int32,int64
CumSum 11|T T2|T|exclusive reverse|T=float32,float64,int32,int64,uint32,uint64/uint32,uint64 T2=int32,int64
CumSum 14|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64 T2=int32,int64
DFT 17|T1 T2?|T1|axis inverse onesided|T1=bfloat16,floats/bfloat16 T2=int32,int64
DFT 20|T1 T2? int64?|"|inverse onesided|"
DeformConv 19|T T T T? T?|T|dilations group kernel_shape offset_group pads strides|T=floats
DeformConv 22|"|"|"|T=bfloat16,floats/bfloat16
DepthToSpace 1|T|T|blocksize!|T=plain/bool,ints,uints
DepthToSpace 11|"|"|blocksize! mode|T=plain/bool,int16,int32,int64,uint16,uint32,uint64
DepthToSpace 13|"|"|"|T=bfloat16,plain/bfloat16,bool,int16,int32,int64,uint16,uint32,uint64
DequantizeLinear 10|T float32 T?|float32||T=int32,int8,uint8; DequantizeLinear 13|"|"|axis|"
DequantizeLinear 19|T1 T2 T1?|T2|"|T1=float8s,int32,int8,uint8 T2=bfloat16,float16,float32/bfloat16
DequantizeLinear 21|"|"|axis block_size|T1=float8s,int16,int32,int4s,int8,uint16,uint8 T2=bfloat16,float16,float32/bfloat16
DequantizeLinear 23|"|T3|axis block_size output_dtype|T1=float4e2m1,float8s,int16,int32,int4s,int8,uint16,uint8 T2=bfloat16,float16,float32/bfloat16 T3=bfloat16,float16,float32/bfloat16
DequantizeLinear 24|"|"|"|T1=float4e2m1,float8s,int16,int32,int4s,int8,uint16,uint8 T2=bfloat16,float16,float32,float8e8m0/bfloat16 T3=bfloat16,float16,float32/bfloat16
DequantizeLinear 25|"|"|"|T1=float4e2m1,float8s,int16,int2s,int32,int4s,int8,uint16,uint8 T2=bfloat16,float16,float32,float8e8m0/bfloat16 T3=bfloat16,float16,float32/bfloat16
DequantizePacked 29|uint8|T|format! output_dtype shape!|T=bfloat16,floats
Det 11|T|T||T=floats/float64; Det 22|"|"||T=bfloat16,floats/bfloat16,float64
Div 7|T T|T||T=floats,int32,int64,uint32,uint64; Div 13|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16
Div 14|"|"||T=bfloat16,numbers/bfloat16
Dropout 7|T|T T?|ratio|T=floats; Dropout 10|"|T T1?|"|T=floats T1=bool
Dropout 12|T T1? T2?|T T2?|seed|T=floats T1=floats T2=bool
Dropout 13|"|"|"|T=bfloat16,floats/bfloat16 T1=floats T2=bool
Dropout 22|"|"|"|T=bfloat16,float8s,floats/bfloat16 T1=bfloat16,float8s,floats/bfloat16 T2=bool
DynamicQuantizeLinear 11|T1|T2 float32 T2||T1=float32 T2=uint8
Einsum 12|T*|T|equation!|T=numbers/int16,int8,uints; Einsum 28|"|"|"|T=bfloat16,numbers/int16,int8,uints
Elu 6|T|T|alpha|T=floats/float64; Elu 22|"|"|"|T=bfloat16,floats/bfloat16,float64
Equal 7|T T|T1||T=bool,int32,int64 T1=bool; Equal 11|"|"||T=bool,numbers T1=bool
Equal 13|"|"||T=bfloat16,bool,numbers/bfloat16 T1=bool; Equal 19|"|"||T=bfloat16,plain/bfloat16 T1=bool
Erf 9|T|T||T=numbers/float64,ints,uints; Erf 13|"|"||T=bfloat16,floats/bfloat16,float64
Exp 6|T|T||T=floats; Exp 13|"|"||T=bfloat16,floats/bfloat16
Expand 8|T int64|T||T=plain; Expand 13|"|"||T=bfloat16,plain/bfloat16
Expm1 29|T|T||T=bfloat16,floats
EyeLike 9|T1|T2|dtype k|T1=bool,numbers/bool,int16,int8,uint16,uint32,uint8 T2=bool,numbers/bool,int16,int8,uint16,uint32,uint8
EyeLike 22|"|"|"|T1=bfloat16,bool,numbers/bfloat16,bool,int16,int8,uint16,uint32,uint8 T2=bfloat16,bool,numbers/bfloat16,bool,int16,int8,uint16,uint32,uint8
Flatten 1|T|T|axis|T=floats; Flatten 9|"|"|"|T=plain; Flatten 13|"|"|"|T=bfloat16,plain
Flatten 21|"|"|"|T=bfloat16,float8s,int4s,plain/float8s,int4s
Flatten 23|"|"|"|T=bfloat16,float4e2m1,float8s,int4s,plain/float8s,int4s
Flatten 24|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,float8s,int4s
Flatten 25|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,float8s,int2s,int4s
Floor 6|T|T||T=floats; Floor 13|"|"||T=bfloat16,floats/bfloat16
GRU 7|T T T T? T1? T?|T? T?|activation_alpha activation_beta activations clip direction hidden_size linear_before_reset|T=floats T1=int32
GRU 14|"|"|activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset|"
GRU 22|"|"|"|T=bfloat16,floats/bfloat16 T1=int32
Gather 1|T Tind|T|axis|T=plain Tind=int32,int64; Gather 13|"|"|"|T=bfloat16,plain Tind=int32,int64
GatherElements 11|T Tind|T|axis|T=plain Tind=int32,int64; GatherElements 13|"|"|"|T=bfloat16,plain Tind=int32,int64
GatherND 11|T int64|T||T=plain; GatherND 12|"|"|batch_dims|"; GatherND 13|"|"|"|T=bfloat16,plain
GatherND 29|T Tind|"|"|T=bfloat16,plain Tind=int32,int64
GeGLU 29|T T|T|approximate|T=bfloat16,floats
Gelu 20|T|T|approximate|T=bfloat16,floats/bfloat16,float64
Gemm 7|T T T|T|alpha beta transA transB|T=floats
Gemm 9|"|"|"|T=floats,int32,int64,uint32,uint64/int32,int64,uint32,uint64; Gemm 11|T T T?|"|"|"
Gemm 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,int32,int64,uint32,uint64
GlobalAveragePool 1|T|T||T=floats/float64; GlobalAveragePool 22|"|"||T=bfloat16,floats/bfloat16,float64
GlobalLpPool 2|T|T|p|T=floats/float64; GlobalLpPool 22|"|"|"|T=bfloat16,floats/bfloat16,float64
GlobalMaxPool 1|T|T||T=floats/float64; GlobalMaxPool 22|"|"||T=bfloat16,floats/bfloat16,float64
Greater 7|T T|T1||T=floats T1=bool; Greater 9|"|"||T=numbers T1=bool
Greater 13|"|"||T=bfloat16,numbers/bfloat16 T1=bool
GreaterOrEqual 12|T T|T1||T=numbers T1=bool; GreaterOrEqual 16|"|"||T=bfloat16,numbers/bfloat16 T1=bool
GridSample 16|T1 T2|T1|align_corners mode padding_mode|T1=plain/bool,float64,ints,uints T2=floats/float64
GridSample 20|"|"|"|T1=plain/bool,ints,uints T2=floats
GridSample 22|"|"|"|T1=bfloat16,plain/bfloat16,bool,ints,uints T2=bfloat16,floats/bfloat16
GroupNormalization 18; GroupNormalization 21|T T T|T|epsilon num_groups! stash_type|T=bfloat16,floats
GroupedMatMul 29|T T Tind T?|T|transB|T=bfloat16,floats Tind=int32,int64
HammingWindow 17|T1|T2|output_datatype periodic|T1=int32,int64 T2=bfloat16,numbers/bfloat16
HammingWindow 29|"|"|alpha beta output_datatype periodic|"
HannWindow 17|T1|T2|output_datatype periodic|T1=int32,int64 T2=bfloat16,numbers/bfloat16
HardSigmoid 6|T|T|alpha beta|T=floats/float64; HardSigmoid 22|"|"|"|T=bfloat16,floats/bfloat16,float64
HardSwish 14|T|T||T=floats; HardSwish 22|"|"||T=bfloat16,floats
Hardmax 1|T|T|axis|T=floats/float64; Hardmax 13|"|"|"|T=bfloat16,floats/bfloat16,float64
Identity 1|T|T||T=plain; Identity 13|"|"||T=bfloat16,plain; Identity 14|V|V||V=bfloat16,list,plain
Identity 16|"|"||V=bfloat16,list,optional,plain; Identity 19|"|"||V=bfloat16,float8s,list,optional,plain
Identity 21|"|"||V=bfloat16,float8s,int4s,list,optional,plain/int4s
Identity 23|"|"||V=bfloat16,float4e2m1,float8s,int4s,list,optional,plain/int4s
Identity 24|"|"||V=bfloat16,float4e2m1,float8e8m0,float8s,int4s,list,optional,plain/float8e8m0,int4s
Identity 25|"|"||V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,optional,plain/float8e8m0,int2s,int4s
If 1|B|V*|else_branch! then_branch!|V=plain B=bool; If 13|"|"|"|V=list,plain B=bool
If 16|"|"|"|V=bfloat16,list,optional,plain B=bool; If 19|"|"|"|V=bfloat16,float8s,list,optional,plain B=bool
If 21|"|"|"|V=bfloat16,float8s,int4s,list,optional,plain B=bool
If 23|"|"|"|V=bfloat16,float4e2m1,float8s,int4s,list,optional,plain B=bool
If 24|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int4s,list,optional,plain B=bool
If 25|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,optional,plain B=bool
ImageDecoder 20|T1|T2|pixel_format|T1=uint8 T2=uint8
InstanceNormalization 6|T T T|T|epsilon|T=floats/float64
InstanceNormalization 22|"|"|"|T=bfloat16,floats/bfloat16,float64
IsInf 10|T1|T2|detect_negative detect_positive|T1=float32,float64 T2=bool
IsInf 20|"|"|"|T1=bfloat16,float8s,floats T2=bool
IsNaN 9|T1|T2||T1=floats T2=bool; IsNaN 13|"|"||T1=bfloat16,floats/bfloat16 T2=bool
IsNaN 20|"|"||T1=bfloat16,float8s,floats T2=bool
LRN 1|T|T|alpha beta bias size!|T=floats/float64; LRN 13|"|"|"|T=bfloat16,floats/bfloat16,float64
LSTM 7|T T T T? T1? T? T? T?|T? T? T?|activation_alpha activation_beta activations clip direction hidden_size input_forget|T=floats T1=int32
LSTM 14|"|"|activation_alpha activation_beta activations clip direction hidden_size input_forget layout|"
LSTM 22|"|"|"|T=bfloat16,floats/bfloat16 T1=int32
LayerNormalization 17|T T T?|T U? U?|axis epsilon stash_type|T=bfloat16,floats U=bfloat16,float32/bfloat16
LeakyRelu 6|T|T|alpha|T=floats/float64; LeakyRelu 16|"|"|"|T=bfloat16,floats/bfloat16,float64
Less 7|T T|T1||T=floats T1=bool; Less 9|"|"||T=numbers T1=bool; Less 13|"|"||T=bfloat16,numbers/bfloat16 T1=bool
LessOrEqual 12|T T|T1||T=numbers T1=bool; LessOrEqual 16|"|"||T=bfloat16,numbers/bfloat16 T1=bool
LinearAttention 27|T T T S? T? T?|T S|chunk_size kv_num_heads! q_num_heads! scale update_rule|T=bfloat16,float16,float32 S=bfloat16,float16,float32
LinearAttention 29|"|T S S?|chunk_size kv_num_heads! q_num_heads! scale update_rule v_num_heads|"
Log 6|T|T||T=floats; Log 13|"|"||T=bfloat16,floats/bfloat16
Log1p 29|T|T||T=bfloat16,floats
LogCumSumExp 29|T|T|axis|T=bfloat16,floats
LogSoftmax 1|T|T|axis|T=floats; LogSoftmax 13|"|"|"|T=bfloat16,floats/bfloat16
Loop 1|I? B? V*|V*|body!|V=plain I=int64 B=bool; Loop 13|"|"|"|V=list,plain I=int64 B=bool
Loop 16|"|"|"|V=bfloat16,list,optional,plain I=int64 B=bool
Loop 19|"|"|"|V=bfloat16,float8s,list,optional,plain I=int64 B=bool
Loop 21|"|"|"|V=bfloat16,float8s,int4s,list,optional,plain I=int64 B=bool
Loop 23|"|"|"|V=bfloat16,float4e2m1,float8s,int4s,list,optional,plain I=int64 B=bool
Loop 24|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int4s,list,optional,plain I=int64 B=bool
Loop 25|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,optional,plain I=int64 B=bool
LpNormalization 1|T|T|axis p|T=floats; LpNormalization 22|"|"|"|T=bfloat16,floats/bfloat16
LpPool 2|T|T|auto_pad kernel_shape! p pads strides|T=floats/float64
LpPool 18|"|"|auto_pad ceil_mode dilations kernel_shape! p pads strides|"
LpPool 22|"|"|"|T=bfloat16,floats/bfloat16,float64
MatMul 1|T T|T||T=floats; MatMul 9|"|"||T=floats,int32,int64,uint32,uint64
MatMul 13|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16
MatMulInteger 10|T1 T2 T1? T2?|T3||T1=int8,uint8 T2=int8,uint8 T3=int32
Max 8|T*|T||T=floats; Max 12|"|"||T=numbers/int16,uint16; Max 13|"|"||T=bfloat16,numbers/bfloat16,int16,uint16
MaxPool 8|T|T I?|auto_pad kernel_shape! pads storage_order strides|T=floats I=int64
MaxPool 10|"|"|auto_pad ceil_mode dilations kernel_shape! pads storage_order strides|"
MaxPool 12|"|"|"|T=floats,int8,uint8 I=int64; MaxPool 22|"|"|"|T=bfloat16,floats,int8,uint8/bfloat16 I=int64
MaxRoiPool 1|T T|T|pooled_shape! spatial_scale|T=floats/float64; MaxRoiPool 22|"|"|"|T=bfloat16,floats/bfloat16,float64
MaxUnpool 9|T1 T2 T2?|T1|kernel_shape! pads strides|T1=floats/float64 T2=int64
MaxUnpool 22|"|"|"|T1=bfloat16,floats/bfloat16,float64 T2=int64
Mean 8|T*|T||T=floats/float64; Mean 13|"|"||T=bfloat16,floats/bfloat16,float64
MeanVarianceNormalization 9|T|T|axes|T=floats/float64
MeanVarianceNormalization 13|"|"|"|T=bfloat16,floats/bfloat16,float64; MeanVarianceNormalization 29|"|"|axes epsilon|"
MelWeightMatrix 17|T1 T1 T1 T2 T2|T3|output_datatype|T1=int32,int64 T2=bfloat16,floats/bfloat16,float64 T3=bfloat16,numbers/bfloat16
Min 8|T*|T||T=floats; Min 12|"|"||T=numbers/int16,uint16; Min 13|"|"||T=bfloat16,numbers/bfloat16,int16,uint16
Mish 18|T|T||T=floats; Mish 22|"|"||T=bfloat16,floats
Mod 10|T T|T|fmod|T=numbers; Mod 13|"|"|"|T=bfloat16,numbers/bfloat16
Mul 7|T T|T||T=floats,int32,int64,uint32,uint64; Mul 13|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16
Mul 14|"|"||T=bfloat16,numbers/bfloat16
Multinomial 7|T1|T2|dtype sample_size seed|T1=floats/float64 T2=int32,int64
Multinomial 22|"|"|"|T1=bfloat16,floats/bfloat16,float64 T2=int32,int64
Neg 6|T|T||T=floats,ints; Neg 13|"|"||T=bfloat16,floats,ints/bfloat16
NegativeLogLikelihoodLoss 12|T Tind T?|T|ignore_index reduction|T=floats Tind=int32,int64
NegativeLogLikelihoodLoss 22|"|"|"|T=bfloat16,floats Tind=int32,int64
NonMaxSuppression 10|float32 float32 int64? float32? float32?|int64|center_point_box|
NonZero 9|T|int64||T=plain/float64,int16,int8,uint16,uint32,uint64
NonZero 13|"|"||T=bfloat16,plain/bfloat16,float64,int16,int8,uint16,uint32,uint64
Not 1|T|T||T=bool
OneHot 9|T1 T2 T3|T3|axis|T1=numbers/float64,int16,int8,uints T2=numbers/float64,int16,int8,uints T3=plain/bool,float64,int16,int8,uints
OneHot 28|"|"|"|T1=numbers/float64,int16,int8,uints T2=numbers/float64,int16,int8,uints T3=bfloat16,plain/bool,float64,int16,int8,uints
Optional 15|V?|O|type|V=list,plain O=optional
Optional 28|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,plain O=optional
OptionalGetElement 15|O|V||O=optional V=list,plain; OptionalGetElement 18|"|"||O=list,optional,plain V=list,plain
OptionalGetElement 28|"|"||O=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,optional,plain V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,plain
OptionalHasElement 15|O|B||O=optional B=bool; OptionalHasElement 18|O?|"||O=list,optional,plain B=bool
OptionalHasElement 28|"|"||O=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,list,optional,plain B=bool
Or 7|T T|T1||T=bool T1=bool
PRelu 7|T T|T||T=floats/float64; PRelu 9|"|"||T=floats,int32,int64,uint32,uint64/float64,int32,int64,uint32,uint64
PRelu 16|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,float64,int32,int64,uint32,uint64
Pack 29|T|TStorage|axis bits group_size output_type radix|T=uint8 TStorage=uint32,uint8
Pad 2|T|T|mode pads! value|T=floats; Pad 11|T int64 T?|"|mode|T=numbers/int16,uint16
Pad 13|"|"|"|T=bfloat16,plain/bfloat16,int16,uint16
Pad 18|T int64 T? Tind?|"|"|T=bfloat16,plain/bfloat16,int16,uint16 Tind=int32,int64
Pad 21|"|"|"|T=bfloat16,float8s,int4s,plain/float8s,int16,int4s,uint16 Tind=int32,int64
Pad 23|"|"|"|T=bfloat16,float4e2m1,float8s,int4s,plain/float8s,int16,int4s,uint16 Tind=int32,int64
Pad 24|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,float8s,int16,int4s,uint16 Tind=int32,int64
Pad 25|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,float8s,int16,int2s,int4s,uint16 Tind=int32,int64
Pow 7|T T|T||T=floats; Pow 12|T T1|"||T=floats,int32,int64 T1=numbers/int16,int8,uints
Pow 13|"|"||T=bfloat16,floats,int32,int64/bfloat16 T1=numbers/int16,int8,uints
Pow 15|"|"||T=bfloat16,floats,int32,int64/bfloat16 T1=bfloat16,numbers/bfloat16,int16,int8,uints
QLinearConv 10|T1 float32 T1 T2 float32 T2 float32 T3 T4?|T3|auto_pad dilations group kernel_shape pads strides|T1=int8,uint8 T2=int8,uint8 T3=int8,uint8 T4=int32
QLinearMatMul 10|T1 float32 T1 T2 float32 T2 float32 T3|T3||T1=int8,uint8 T2=int8,uint8 T3=int8,uint8
QLinearMatMul 21|T1 TS T1 T2 TS T2 TS T3|"||TS=bfloat16,float16,float32/bfloat16 T1=float8s,int8,uint8 T2=float8s,int8,uint8 T3=float8s,int8,uint8
QuantizeLinear 10|T1 float32 T2?|T2||T1=float32,int32/int32 T2=int8,uint8; QuantizeLinear 13|"|"|axis|"
QuantizeLinear 19|T1 T1 T2?|"|axis saturate|T1=bfloat16,float16,float32,int32/bfloat16,int32 T2=float8s,int8,uint8
QuantizeLinear 21|"|"|axis block_size output_dtype saturate|T1=bfloat16,float16,float32,int32/bfloat16,int32 T2=float8s,int16,int4s,int8,uint16,uint8
QuantizeLinear 23|T1 T2 T3?|T3|axis block_size output_dtype precision saturate|T1=bfloat16,float16,float32,int32/bfloat16,int32 T2=bfloat16,float16,float32,int32/bfloat16,int32 T3=float4e2m1,float8s,int16,int4s,int8,uint16,uint8
QuantizeLinear 24|"|"|"|T1=bfloat16,float16,float32,int32/bfloat16,int32 T2=bfloat16,float16,float32,float8e8m0,int32/bfloat16,int32 T3=float4e2m1,float8s,int16,int4s,int8,uint16,uint8
QuantizeLinear 25|"|"|"|T1=bfloat16,float16,float32,int32/bfloat16,int32 T2=bfloat16,float16,float32,float8e8m0,int32/bfloat16,int32 T3=float4e2m1,float8s,int16,int2s,int4s,int8,uint16,uint8
RMSNormalization 23|T V|V|axis epsilon stash_type|T=bfloat16,floats/bfloat16 V=bfloat16,floats/bfloat16
RNN 7|T T T T? T1? T?|T? T?|activation_alpha activation_beta activations clip direction hidden_size|T=floats/float64 T1=int32
RNN 14|"|"|activation_alpha activation_beta activations clip direction hidden_size layout|"
RNN 22|"|"|"|T=bfloat16,floats/bfloat16,float64 T1=int32
RandomNormal 1||T|dtype mean scale seed shape!|T=floats; RandomNormal 22||"|"|T=bfloat16,floats/bfloat16
RandomNormalLike 1|T1|T2|dtype mean scale seed|T1=plain T2=floats
RandomNormalLike 22|"|"|"|T1=bfloat16,plain T2=bfloat16,floats/bfloat16
RandomUniform 1||T|dtype high low seed shape!|T=floats; RandomUniform 22||"|"|T=bfloat16,floats/bfloat16
RandomUniformLike 1|T1|T2|dtype high low seed|T1=plain T2=floats
RandomUniformLike 22|"|"|"|T1=bfloat16,plain T2=bfloat16,floats/bfloat16
Range 11|T T T|T||T=float32,float64,int16,int32,int64
Range 27|"|"|stash_type|T=bfloat16,floats,int16,int32,int64/bfloat16
Reciprocal 6|T|T||T=floats; Reciprocal 13|"|"||T=bfloat16,floats/bfloat16
ReduceL1 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceL1 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceL1 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceL2 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceL2 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceL2 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceLogSum 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceLogSum 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceLogSum 18|T int64?|"|keepdims noop_with_empty_axes|"; ReduceLogSum 28|"|"|"|T=bfloat16,floats/bfloat16
ReduceLogSumExp 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceLogSumExp 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceLogSumExp 18|T int64?|"|keepdims noop_with_empty_axes|"; ReduceLogSumExp 28|"|"|"|T=bfloat16,floats/bfloat16
ReduceMax 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceMax 12|"|"|"|T=floats,int32,int64,int8,uint32,uint64,uint8/uint32,uint64
ReduceMax 13|"|"|"|T=bfloat16,floats,int32,int64,int8,uint32,uint64,uint8/bfloat16,uint32,uint64
ReduceMax 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceMax 20|"|"|"|T=bfloat16,bool,floats,int32,int64,int8,uint32,uint64,uint8/bfloat16,uint32,uint64
ReduceMean 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceMean 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceMean 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceMin 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceMin 12|"|"|"|T=floats,int32,int64,int8,uint32,uint64,uint8/uint32,uint64
ReduceMin 13|"|"|"|T=bfloat16,floats,int32,int64,int8,uint32,uint64,uint8/bfloat16,uint32,uint64
ReduceMin 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceMin 20|"|"|"|T=bfloat16,bool,floats,int32,int64,int8,uint32,uint64,uint8/bfloat16,uint32,uint64
ReduceProd 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceProd 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceProd 18|T int64?|"|keepdims noop_with_empty_axes|"
ReduceSum 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceSum 13|T int64?|"|keepdims noop_with_empty_axes|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceSumSquare 1|T|T|axes keepdims|T=floats,int32,int64,uint32,uint64/uint32,uint64
ReduceSumSquare 13|"|"|"|T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16,uint32,uint64
ReduceSumSquare 18|T int64?|"|keepdims noop_with_empty_axes|"
RegexFullMatch 20|T1|T2|pattern|T1=string T2=bool
Relu 6|T|T||T=floats; Relu 13|"|"||T=bfloat16,floats/bfloat16; Relu 14|"|"||T=bfloat16,floats,ints/bfloat16,int16,int64
Reshape 5|T int64|T||T=plain; Reshape 13|"|"||T=bfloat16,plain; Reshape 14|"|"|allowzero|"
Reshape 19|"|"|"|T=bfloat16,float8s,plain/float8s; Reshape 21|"|"|"|T=bfloat16,float8s,int4s,plain/int4s
Reshape 23|"|"|"|T=bfloat16,float4e2m1,float8s,int4s,plain/int4s
Reshape 24|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,int4s
Reshape 25|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,int2s,int4s
Resize 10|T float32|T|mode|T=plain/bool,float64,int16,int64,uint16,uint32,uint64
Resize 11|T1 T2 float32 int64?|T1|coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode nearest_mode|T1=plain/bool,float64,int16,int64,uint16,uint32,uint64 T2=floats
Resize 13|T1 T2? float32? int64?|"|"|T1=bfloat16,plain/bfloat16,bool,float64,int16,int64,uint16,uint32,uint64 T2=floats
Resize 18|"|"|antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode|"
ReverseSequence 10|T int64|T|batch_axis time_axis|T=plain; ReverseSequence 28|"|"|"|T=bfloat16,plain
RoiAlign 10|T1 T1 T2|T1|mode output_height output_width sampling_ratio spatial_scale|T1=floats T2=int64
RoiAlign 16|"|"|coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale|"
RoiAlign 22|"|"|"|T1=bfloat16,floats/bfloat16 T2=int64
RotaryEmbedding 23|T T T M?|T|interleaved num_heads rotary_embedding_dim|T=bfloat16,float16,float32/bfloat16 M=int64
Round 11|T|T||T=floats; Round 22|"|"||T=bfloat16,floats/bfloat16
STFT 17|T1 T2 T1? T2?|T1|onesided|T1=bfloat16,floats/bfloat16 T2=int32,int64
Scan 8|I? V*|V*|body! directions num_scan_inputs!|I=int64 V=plain
Scan 9|V*|"|body! num_scan_inputs! scan_input_axes scan_input_directions scan_output_axes scan_output_directions|V=plain
Scan 16|"|"|"|V=bfloat16,plain; Scan 19|"|"|"|V=bfloat16,float8s,plain; Scan 21|"|"|"|V=bfloat16,float8s,int4s,plain
Scan 23|"|"|"|V=bfloat16,float4e2m1,float8s,int4s,plain
Scan 24|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain
Scan 25|"|"|"|V=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain
Scatter 9|T Tind T|T|axis|T=plain Tind=int32,int64; Scatter 11
ScatterElements 11|T Tind T|T|axis|T=plain Tind=int32,int64; ScatterElements 13|"|"|"|T=bfloat16,plain Tind=int32,int64
ScatterElements 16|"|"|axis reduction|"
ScatterND 11|T int64 T|T||T=plain; ScatterND 13|"|"||T=bfloat16,plain; ScatterND 16|"|"|reduction|"
ScatterND 29|T Tind T|"|"|T=bfloat16,plain Tind=int32,int64
Selu 6|T|T|alpha gamma|T=floats/float64; Selu 22|"|"|"|T=bfloat16,floats/bfloat16,float64
SequenceAt 11|S I|T||S=list T=plain I=int32,int64
SequenceConstruct 11|T*|S||T=plain S=list
SequenceEmpty 11||S|dtype|S=list
SequenceErase 11|S I?|S||S=list I=int32,int64
SequenceInsert 11|S T I?|S||T=plain S=list I=int32,int64
SequenceLength 11|S|I||S=list I=int64
SequenceMap 17|S V*|S*|body!|S=list V=list,plain
Shape 1|T|T1||T=plain T1=int64; Shape 13|"|"||T=bfloat16,plain T1=int64; Shape 15|"|"|end start|"
Shape 19|"|"|"|T=bfloat16,float8s,plain/float8s T1=int64; Shape 21|"|"|"|T=bfloat16,float8s,int4s,plain/int4s T1=int64
Shape 23|"|"|"|T=bfloat16,float4e2m1,float8s,int4s,plain/int4s T1=int64
Shape 24|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,int4s T1=int64
Shape 25|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,int2s,int4s T1=int64
Shrink 9|T|T|bias lambd|T=numbers
Sigmoid 6|T|T||T=floats; Sigmoid 13|"|"||T=bfloat16,floats/bfloat16
Sign 9|T|T||T=numbers; Sign 13|"|"||T=bfloat16,numbers
Sin 7|T|T||T=floats; Sin 22|"|"||T=bfloat16,floats/bfloat16
Sinh 9|T|T||T=floats/float64; Sinh 22|"|"||T=bfloat16,floats/bfloat16,float64
Size 1|T|T1||T=plain T1=int64; Size 13|"|"||T=bfloat16,plain/bfloat16 T1=int64
Size 19|"|"||T=bfloat16,float8s,plain/bfloat16,float8s T1=int64
Size 21|"|"||T=bfloat16,float8s,int4s,plain/bfloat16,float8s,int4s T1=int64
Size 23|"|"||T=bfloat16,float4e2m1,float8s,int4s,plain/bfloat16,float8s,int4s T1=int64
Size 24|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/bfloat16,float8e8m0,float8s,int4s T1=int64
Size 25|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/bfloat16,float8e8m0,float8s,int2s,int4s T1=int64
Slice 1|T|T|axes ends! starts!|T=plain; Slice 10|T Tind Tind Tind? Tind?|"||T=plain Tind=int32,int64
Slice 13|"|"||T=bfloat16,plain Tind=int32,int64
Softmax 1|T|T|axis|T=floats; Softmax 13|"|"|"|T=bfloat16,floats/bfloat16
SoftmaxCrossEntropyLoss 12|T Tind T?|T T?|ignore_index reduction|T=floats Tind=int32,int64
SoftmaxCrossEntropyLoss 13|"|"|"|T=bfloat16,floats Tind=int32,int64
Softplus 1|T|T||T=floats/float64; Softplus 22|"|"||T=bfloat16,floats/bfloat16,float64
Softsign 1|T|T||T=floats/float64; Softsign 22|"|"||T=bfloat16,floats/bfloat16,float64
SpaceToDepth 1|T|T|blocksize!|T=plain/bool,int16,int32,int64,uint16,uint32,uint64
SpaceToDepth 13|"|"|"|T=bfloat16,plain/bfloat16,bool,int16,int32,int64,uint16,uint32,uint64
SpaceToDepth 28|"|"|blocksize! mode|"
Split 2|T|T*|axis split|T=plain; Split 13|T int64?|"|axis|T=bfloat16,plain; Split 18|"|"|axis num_outputs|"
SplitToSequence 11|T I?|S|axis keepdims|T=plain/int16,int8,uints I=int32,int64 S=list
SplitToSequence 24|"|"|"|T=bfloat16,plain/bfloat16,int16,int8,uints I=int32,int64 S=list
Sqrt 6|T|T||T=floats; Sqrt 13|"|"||T=bfloat16,floats/bfloat16
Squeeze 1|T|T|axes|T=plain; Squeeze 13|T int64?|"||T=bfloat16,plain
Squeeze 21|"|"||T=bfloat16,float8s,int4s,plain/float8s,int4s
Squeeze 23|"|"||T=bfloat16,float4e2m1,float8s,int4s,plain/float8s,int4s
Squeeze 24|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,float8s,int4s
Squeeze 25|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,float8s,int2s,int4s
StringConcat 20|T T|T||T=string
StringNormalizer 10|string|string|case_change_action is_case_sensitive locale stopwords|
StringSplit 20|T1|T2 T3|delimiter maxsplit|T1=string T2=string T3=int64
Sub 7|T T|T||T=floats,int32,int64,uint32,uint64; Sub 13|"|"||T=bfloat16,floats,int32,int64,uint32,uint64/bfloat16
Sub 14|"|"||T=bfloat16,numbers/bfloat16
Sum 8|T*|T||T=floats; Sum 13|"|"||T=bfloat16,floats/bfloat16
SwiGLU 28|T T|T|alpha|T=bfloat16,floats
Swish 24|T|T|alpha|T=bfloat16,floats
Tan 7|T|T||T=floats/float64; Tan 22|"|"||T=bfloat16,floats/bfloat16,float64
Tanh 6|T|T||T=floats; Tanh 13|"|"||T=bfloat16,floats/bfloat16
TensorScatter 24|T T int64?|T|axis mode|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain
TfIdfVectorizer 9|T|T1|max_gram_length! max_skip_count! min_gram_length! mode! ngram_counts! ngram_indexes! pool_int64s pool_strings weights|T=int32,int64,string T1=float32
ThresholdedRelu 10|T|T|alpha|T=floats/float64; ThresholdedRelu 22|"|"|"|T=bfloat16,floats/bfloat16,float64
Tile 6|T T1|T||T=plain T1=int64; Tile 13|"|"||T=bfloat16,plain/bfloat16 T1=int64
TopK 1|T|T I|axis k!|T=floats I=int64; TopK 10|T int64|"|axis|"
TopK 11|"|"|axis largest sorted|T=numbers/uint16,uint32,uint64 I=int64
TopK 24|"|"|"|T=bfloat16,numbers/bfloat16,uint16,uint32,uint64 I=int64
Transpose 1|T|T|perm|T=plain; Transpose 13|"|"|"|T=bfloat16,plain; Transpose 21|"|"|"|T=bfloat16,float8s,int4s,plain
Transpose 23|"|"|"|T=bfloat16,float4e2m1,float8s,int4s,plain
Transpose 24|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0
Transpose 25|"|"|"|T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0
Trilu 14|T int64?|T|upper|T=bfloat16,plain/bfloat16,int16,int8,uints
Unique 11|T|T int64? int64? int64?|axis sorted|T=plain/bool,int16,int32,uints
Unique 28|"|"|"|T=bfloat16,plain/bool,int16,int32,uints
Unpack 29|TStorage int64|T|axis bits group_size radix|T=uint8 TStorage=uint32,uint8
Unsqueeze 1|T|T|axes!|T=plain; Unsqueeze 13|T int64|"||T=bfloat16,plain
Unsqueeze 21|"|"||T=bfloat16,float8s,int4s,plain/float8s,int4s
Unsqueeze 23|"|"||T=bfloat16,float4e2m1,float8s,int4s,plain/float8s,int4s
Unsqueeze 24|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int4s,plain/float8e8m0,float8s,int4s
Unsqueeze 25|"|"||T=bfloat16,float4e2m1,float8e8m0,float8s,int2s,int4s,plain/float8e8m0,float8s,int2s,int4s
Upsample 7|T|T|mode scales!|T=plain/bool,float64,int16,int64,uint16,uint32,uint64; Upsample 9|T float32|"|mode|"
Upsample 10
Where 9|B T T|T||B=bool T=plain/bool,int16,uint16,uint64
Where 16|"|"||B=bool T=bfloat16,plain/bfloat16,bool,int16,uint16,uint64
Xor 7|T T|T1||T=bool T1=bool
`;
