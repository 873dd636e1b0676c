import { fail } from '../../../base/errors.ts';
import { typeName } from '../../../codec/tensorflow/dtypes.ts';
import { toMap } from '../../../codec/tensorflow/graph-schema.ts';
import type { SignatureDef } from '../../../codec/tensorflow/model-schema.ts';
import { dimsOf } from '../../../codec/tensorflow/tensor.ts';
import { inputType } from '../declared-types.ts';
import type { Endpoint, Signature } from '../entry.ts';
import { type Graph, nodeAt, parseRef } from '../graph.ts';

/** The types of outputs are for inference to find, so those are not `areTyped`. */
export const endpointsFrom = (entries: SignatureDef['inputs'], areTyped = true): Endpoint[] =>
  [...toMap(entries)].map(([name, info]) => {
    const ref = parseRef(info.name ?? fail('unsupported', `'${name}' is a sparse or ragged tensor`));
    const isTyped = areTyped && info.dtype && info.tensor_shape && !info.tensor_shape.unknown_rank;
    return { name, ref, type: isTyped ? inputType(typeName(info.dtype), dimsOf(info.tensor_shape)) : undefined };
  });

/** A signature is a map, which has no order, so its entries take that of the graph. */
export function signatureFrom({ inputs, outputs }: SignatureDef, graph: Graph): Signature {
  const positions = new Map([...graph.keys()].map((name, position) => [name, position]));
  const positionOf = ({ ref }: Endpoint) => positions.get(nodeAt(graph, ref.node).name) ?? 0;
  const inOrder = (endpoints: Endpoint[]) =>
    endpoints.sort((a, b) => positionOf(a) - positionOf(b) || a.ref.index - b.ref.index || (a.name < b.name ? -1 : 1));
  return { inputs: inOrder(endpointsFrom(inputs)), outputs: inOrder(endpointsFrom(outputs, false)) };
}
