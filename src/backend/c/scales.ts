// What the integers of a quantised model's inputs and outputs stand for, as macros of model.h.
import { isInteger } from '../../base/dtype.ts';
import { type Node, soleUser, type Value } from '../../ir/graph.ts';
import type { Model, Port } from '../../ir/model.ts';
import { quantizationIn } from '../../ops/quantized/index.ts';
import type { CPort } from './ports.ts';
import { literalOf } from './types.ts';

function withScale(port: Port, { type }: Value, conversion: Node | undefined): Port {
  const how = type.kind === 'tensor' && isInteger(type.dtype) ? quantizationIn(conversion) : undefined;
  return how?.scales.length === 1 ? { quantization: { scale: how.scales[0], zero: how.zeros[0] }, ...port } : port;
}

/** ONNX says it only by the DequantizeLinear that reads an input, or the QuantizeLinear that makes an output. */
export function withScales(model: Model): Model {
  const { params, results } = model.graph;
  return {
    ...model,
    inputs: model.inputs.map((port, i) => withScale(port, params[i], soleUser(params[i]))),
    outputs: model.outputs.map((port, i) => withScale(port, results[i], results[i].producer)),
  };
}

export function scaleMacros(stem: string, ports: readonly Port[], members: readonly CPort[]): string[] {
  return members.flatMap(({ name, member }) => {
    const { scale, zero } = ports.find((port) => port.name === name)?.quantization ?? {};
    const macro = `#define ${stem}_${member.toUpperCase()}`;
    return scale === undefined
      ? []
      : [`${macro}_SCALE ${literalOf('float32', scale)}`, `${macro}_ZERO_POINT (${zero})`];
  });
}
