import { fail } from '../../../base/errors.ts';
import type { SymbolNode } from '../../../codec/mxnet/symbol.ts';
import type { Value } from '../../../ir/graph.ts';
import { Call, type Converter } from '../call.ts';
import { nameOf, USUAL_NAMES } from '../names.ts';
import type { Scope } from '../scope.ts';
import { ANCHORS } from './anchors.ts';
import { CONTROL } from './control.ts';
import { CREATION } from './creation.ts';
import { DETECTION } from './detection.ts';
import { BROADCASTING, ELEMENTWISE } from './elementwise.ts';
import { IMAGES } from './images.ts';
import { INDEXING } from './indexing.ts';
import { LAYERS } from './layers.ts';
import { LOSS_HEADS, NORMALIZATIONS } from './normalization.ts';
import { NUMPY } from './numpy.ts';
import { POOLS } from './pooling.ts';
import { PRODUCTS } from './products.ts';
import { RECURRENCES } from './recurrent.ts';
import { REDUCTIONS } from './reductions.ts';
import { SHAPES } from './shapes.ts';

const CONVERTERS: ReadonlyMap<string, Converter> = new Map(
  [
    ANCHORS,
    BROADCASTING,
    CONTROL,
    CREATION,
    DETECTION,
    ELEMENTWISE,
    IMAGES,
    INDEXING,
    LAYERS,
    LOSS_HEADS,
    NORMALIZATIONS,
    NUMPY,
    POOLS,
    PRODUCTS,
    RECURRENCES,
    REDUCTIONS,
    SHAPES,
  ].flatMap((table) => Object.entries(table)),
);

export const operatorsRead = (): string[] => [...CONVERTERS.keys(), ...USUAL_NAMES.keys()];

/** Whether all its operands and its result have one shape. */
const isElementwise = (node: SymbolNode): boolean => Object.hasOwn(ELEMENTWISE, nameOf(node));

export const keepsShape = (node: SymbolNode, position: number): boolean =>
  isElementwise(node) ||
  (position === 0 && (Object.hasOwn(NORMALIZATIONS, nameOf(node)) || nameOf(node) === 'LeakyReLU'));

export function convert(scope: Scope, node: SymbolNode): readonly Value[] {
  const op = nameOf(node);
  const converter = CONVERTERS.get(op) ?? fail('unsupported', `the operator ${node.op} is not supported`);
  const call = new Call(scope, node);
  // Under NumPy's rules a scalar can be passed on, but the classic operators still make none.
  const passesOn = call.inputs.length === 0 || call.inputs.some(({ rank }) => rank === 0);
  const keepsScalars = Object.hasOwn(NUMPY, op) || (scope.hasNumpyShapes && passesOn);
  const build = () => [converter(call)].flat().map((value) => (keepsScalars ? value : scope.asVector(value)));
  const results = scope.openSizes.passOn({ op, isElementwise: isElementwise(node) }, call.inputs, build);
  call.attrs.finish();
  return results;
}
