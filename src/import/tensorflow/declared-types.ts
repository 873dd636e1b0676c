// What a graph says of a tensor's type, for where the tensor becomes an input.
import { fail } from '../../base/errors.ts';
import { elementType, typeName } from '../../codec/tensorflow/dtypes.ts';
import { dimsOf } from '../../codec/tensorflow/tensor.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';
import { dimFrom } from '../common/inputs.ts';
import { definedResults } from './definitions.ts';
import { type Graph, producers, type TfNode } from './graph.ts';
import type { Program } from './program.ts';

type Declared = readonly [type?: string, dims?: readonly number[]];

/** Before this version of GraphDef, a placeholder of unknown rank was written as a scalar. */
const TRUE_SCALARS_SINCE = 22;

export const isPlaceholder = ({ op }: TfNode): boolean => op === 'Placeholder' || op === 'PlaceholderV2';

export const inputType = (type: string, dims: readonly number[] | undefined): TensorType =>
  tensorType(elementType(type), dims?.map(dimFrom));

/** The results that no attribute describes. */
function impliedBy({ op, attrs }: TfNode, index: number): Declared {
  const size = (name: string) => {
    const given = Number(attrs.get(name)?.i ?? -1);
    return given > 0 ? given : -1;
  };
  if (op === 'DecodeWav')
    return index === 0 ? ['float32', [size('desired_samples'), size('desired_channels')]] : ['int32', []];
  if (/^Decode(AndCropJpeg|Jpeg|Png|Bmp)$/.test(op)) return ['uint8', [-1, -1, size('channels')]];
  if (op === 'DecodeImage' && attrs.get('expand_animations')?.b === false) return ['uint8', [-1, -1, size('channels')]];
  if (/^Decode(Gif|Image)$/.test(op)) return ['uint8'];
  if (/^(AudioSpectrogram|Mfcc)$/.test(op)) return ['float32', [-1, -1, size('dct_coefficient_count')]];
  if (/^(Resize(Bilinear|Bicubic|Area)|CropAndResize)$/.test(op)) return ['float32', [-1, -1, -1, -1]];
  if (/^((Less|Greater)(Equal)?|(Not)?Equal|Logical\w+|Is(Nan|Inf|Finite)|All|Any)$/.test(op)) return ['bool'];
  if (/^(ShapeN?|Size|Rank)$/.test(op) || (/^(TopK|Unique)/.test(op) && index === 1)) return ['int32'];
  return /^(Arg(Max|Min)|Where|StringToHash\w+)$/.test(op) ? ['int64'] : [];
}

/** Only the queue says what shapes are taken from it. */
export function withQueueShapes(graph: Graph, node: TfNode): TfNode {
  const shapes = graph.get(producers(node)[0])?.attrs.get('shapes');
  if (!node.op.startsWith('QueueDequeue') || !shapes?.list) return node;
  const batch = /Many|UpTo/.test(node.op) ? [{ size: -1 }] : [];
  const shape = shapes.list.shape.map((each) => ({ ...each, dim: [...batch, ...each.dim] }));
  return {
    ...node,
    attrs: new Map([...node.attrs, ['output_shapes', { ...shapes, list: { ...shapes.list, shape } }]]),
  };
}

const saysScalar = ({ attrs }: TfNode): boolean => {
  const shape = attrs.get('shape')?.shape;
  return shape !== undefined && dimsOf(shape)?.length === 0;
};

/**
 * Whether a placeholder that is written as a scalar may have any shape. Freezing used to drop the version. Then the
 * user's giving a shape decides, or else that a graph with layers would have no other input than scalars.
 */
export function hasUnknownRank(
  node: TfNode,
  { graph, producer }: Pick<Program, 'graph' | 'producer'>,
  isGiven: boolean,
): boolean {
  if (node.op !== 'Placeholder' || !saysScalar(node) || producer >= TRUE_SCALARS_SINCE) return false;
  if (producer > 0 || isGiven) return true;
  const nodes = [...graph.values()];
  return nodes.filter(isPlaceholder).every(saysScalar) && nodes.some(({ op }) => /MatMul|Conv/.test(op));
}

export function declaredType(node: TfNode, index: number, isUnranked = false): TensorType {
  const { attrs } = node;
  const first = <T>(names: string, read: (name: string) => T | undefined) =>
    names
      .split(' ')
      .map(read)
      .find((value) => value !== undefined);
  // A parser's dense features follow three results for each sparse one.
  const position = index - 3 * (attrs.get('sparse_types')?.list?.type.length ?? 0);
  const typeIn = (name: string) => attrs.get(name)?.type ?? attrs.get(name)?.list?.type[position];
  const shapeIn = (name: string) => attrs.get(name)?.list?.shape[index];
  const [impliedType, impliedDims] = impliedBy(node, index);
  const named =
    definedResults(node)?.[index]?.type ??
    first('dtype out_type output_type DstT Tout component_types output_types Tdense', typeIn);
  const inherited = first('T Tparams element_dtype', typeIn);
  const type = named === undefined ? (impliedType ?? (inherited && typeName(inherited))) : typeName(named);
  if (!type) fail('unsupported', 'the type of this result is not known', { node });
  const own = node.op.startsWith('Placeholder') ? attrs.get('shape')?.shape : undefined;
  const shapes = [isUnranked ? undefined : own, ...['_output_shapes', 'output_shapes'].map(shapeIn)];
  return inputType(type, shapes.map((shape) => shape && dimsOf(shape)).find((dims) => dims) ?? impliedDims);
}
