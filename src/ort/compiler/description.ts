// A model's inputs and outputs as its file declares them.
import { sameItems } from '../../base/arrays.ts';
import { containedPath } from '../../base/files.ts';
import type { GraphProto, ModelProto, ValueInfoProto } from '../../codec/onnx/schema.ts';
import * as dim from '../../dim/index.ts';
import { externalLocations } from '../../import/onnx/index.ts';
import { decodeForeignType } from '../../import/onnx/types.ts';
import type { Description, Port, Shapes } from './interface.ts';

const holdsTensor = ({ type }: ValueInfoProto): boolean =>
  !(type?.sequence_type || type?.map_type || type?.optional_type);

function describePort(info: ValueInfoProto): Port {
  const type = decodeForeignType(info.type);
  const shape = (type.kind === 'tensor' ? type.shape : undefined)?.map((extent) =>
    typeof extent === 'number' ? extent : (dim.asSymbol(extent)?.name ?? ''),
  );
  return { name: info.name ?? '', isTensor: holdsTensor(info), type: type.dtype, shape };
}

export function descriptionOf(graph: GraphProto, functions: ModelProto['functions']): Description {
  const initializers = [...graph.initializer, ...graph.sparse_initializer.map(({ values }) => values)];
  return {
    inputs: graph.input.map(describePort),
    outputs: graph.output.map(describePort),
    initializers: initializers.flatMap((each) => each?.name ?? []),
    paths: [...new Set([...externalLocations(graph, functions).keys()].map(containedPath))],
  };
}

/**
 * The graph as feeds of these shapes run it, where that is not as it stands: without the initializers that they
 * replace, with no rank for a scalar that they give one, and without the outputs that no `Tensor` holds.
 */
export function graphFor(graph: GraphProto, fed: Shapes): GraphProto | undefined {
  const isFed = (name = '') => Object.hasOwn(fed, name);
  const loosened = (info: ValueInfoProto): ValueInfoProto => {
    const { name = '', type } = info;
    const hasRank = type?.tensor_type?.shape?.dim.length === 0 && isFed(name) && fed[name].length > 0;
    return hasRank ? { ...info, type: { ...type, tensor_type: { ...type.tensor_type, shape: undefined } } } : info;
  };
  const changes = {
    input: graph.input.map(loosened),
    initializer: graph.initializer.filter(({ name }) => !isFed(name)),
    sparse_initializer: graph.sparse_initializer.filter(({ values }) => !isFed(values?.name)),
    output: graph.output.some(holdsTensor) ? graph.output.filter(holdsTensor) : graph.output,
  };
  const isSame = (key: keyof typeof changes) => sameItems<unknown>(changes[key], graph[key]);
  return (Object.keys(changes) as (keyof typeof changes)[]).every(isSame) ? undefined : { ...graph, ...changes };
}
