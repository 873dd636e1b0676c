// A graph as an ONNX file.
import { encodeText, readAll } from '../../../src/base/bytes.ts';
import { irVersionFor } from '../../../src/codec/onnx/opsets.ts';
import { attribute, ModelProto } from '../../../src/codec/onnx/schema.ts';
import { codeOf, encodeTensor } from '../../../src/codec/onnx/tensors.ts';
import { encode } from '../../../src/codec/protobuf/encode.ts';
import { isBody, isTensor, storedTensor } from './graph.mjs';

const FLOAT_ATTRIBUTES = new Set(
  `activation_alpha activation_beta alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma high lambd low
  max mean min momentum ratio scale scales softcap spatial_scale value value_float value_floats weights`.split(/\s+/),
);
const TYPE_ATTRIBUTES = /^(to|dtype|output_dtype|output_datatype|stash_type|precision|softmax_precision)$/;

function encodeAttribute(type, name, value) {
  // A type is given as a tensor of that type and rank.
  if (name === 'type')
    return attribute(name, 'tp', encodeType({ dtype: value.dtype, shape: value.dims.map(() => '?') }));
  if (isTensor(value)) return attribute(name, 't', encodeTensor(storedTensor(value)));
  if (isBody(value)) return attribute(name, 'g', encodeBody(value));
  if (TYPE_ATTRIBUTES.test(name)) return attribute(name, 'i', BigInt(codeOf(value)));
  const oneOrMany = (one, many, convert) =>
    Array.isArray(value) ? attribute(name, many, value.map(convert)) : attribute(name, one, convert(value));
  if (typeof [value].flat()[0] === 'string') return oneOrMany('s', 'strings', encodeText);
  return FLOAT_ATTRIBUTES.has(name) && type !== 'Crop'
    ? oneOrMany('f', 'floats', Number)
    : oneOrMany('i', 'ints', BigInt);
}

function encodeType({ dtype, shape }) {
  const size = (extent) =>
    typeof extent === 'number' ? { dim_value: extent } : extent === '?' ? {} : { dim_param: extent };
  return dtype && { tensor_type: { elem_type: codeOf(dtype), shape: shape && { dim: shape.map(size) } } };
}

function encodeBody({ inputs, nodes, outputs }) {
  const initializer = [];
  const node = nodes.map(({ type, inputs: operands, outputs: output, attrs }) => ({
    op_type: type,
    input: operands.map((operand, i) => {
      if (!isTensor(operand)) return operand ?? '';
      initializer.push(encodeTensor(storedTensor(operand), `${output[0]}.${i}`));
      return initializer.at(-1).name;
    }),
    output,
    attribute: Object.entries(attrs).map(([name, value]) => encodeAttribute(type, name, value)),
  }));
  const port = (each) => ({ name: each.name, type: encodeType(each) });
  return { name: 'graph', node, initializer, input: inputs.map(port), output: outputs.map(port) };
}

/** Before this version of the IR, an initializer had to be an input too. */
const OLDEST_IR_VERSION = 4;

export const encodeGraph = (graph) =>
  readAll(
    encode(ModelProto, {
      ir_version: Math.max(irVersionFor(graph.opset), OLDEST_IR_VERSION),
      opset_import: [{ domain: '', version: graph.opset }],
      graph: encodeBody(graph),
    }),
  );
