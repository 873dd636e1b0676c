// Constants, and reading, assigning and restoring variables. An assignment only changes what later reads see.
import { toText } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type Extent, sliceOf } from '../../codec/tensorflow/bundle.ts';
import { partType, typeName } from '../../codec/tensorflow/dtypes.ts';
import { vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { Attributes } from '../common/attributes.ts';
import { Complex, separated } from '../common/complex.ts';
import { checkSaved } from '../common/saved.ts';
import { Blocked, requireConstant } from '../common/values.ts';
import { type ComplexTensor, type Edge, invoke, realTensor, Variable } from '../tf-ops/converter.ts';
import { OPERATORS } from '../tf-ops/operators/index.ts';
import { edgeIn, type Slot } from '../tf-ops/slots.ts';
import type { ScopedCall, Site } from './scope.ts';

type ScopedConverter = (call: ScopedCall) => Edge | readonly Edge[];

/** A freezing tool may leave a constant where the variable was. */
const contentOf = ({ scope, edges: [handle] }: ScopedCall): Edge =>
  handle instanceof Variable ? scope.contentOf(handle) : handle;

/** Converts an ordinary operator in the place of this one. */
function ordinary(op: string, { b, notify }: ScopedCall, edges: readonly Edge[], attrs = new Attributes([])): Edge {
  const converter = OPERATORS.get(op) ?? fail('unsupported', `the operator ${op} is not supported`);
  return invoke(converter, { op, b, edges, attrs, notify })[0];
}

function constant({ b, node, attrs }: ScopedCall): Edge {
  attrs.ignore('dtype');
  const value = attrs.raw('value') as Tensor | ComplexTensor | undefined;
  if (value instanceof Tensor) return b.constant(value, node.name);
  if (!(value?.re instanceof Tensor)) fail('invalid-model', 'the constant has no value');
  return new Complex(b.constant(value.re), b.constant(value.im));
}

function handle({ scope, node, attrs }: ScopedCall): Variable {
  attrs.ignore('dtype', 'shape', 'container', 'shared_name', 'debug_name', 'allowed_devices');
  return scope.environment.resources.variable(node);
}

const assignment =
  (update: (call: ScopedCall, operands: readonly Edge[]) => Edge): ScopedConverter =>
  (call) => {
    const [target, ...operands] = call.edges;
    call.attrs.ignore('dtype', 'use_locking', 'validate_shape');
    if (!(target instanceof Variable))
      fail('unsupported', 'it assigns to a tensor that is no variable: one that was frozen, or cut off as an input');
    call.scope.assign(target, update(call, operands));
    return target;
  };

const replaced = assignment((_, [value]) => value);
const added = assignment((call, [value]) => ordinary('Add', call, [contentOf(call), value]));
const subtracted = assignment((call, [value]) => ordinary('Sub', call, [contentOf(call), value]));
const sliceReplaced = assignment((call, operands) =>
  ordinary('TensorStridedSliceUpdate', call, [contentOf(call), ...operands], call.attrs),
);

/** Updates the slices that `indices` name. With `rows`, each index is one number, and one update may serve them all. */
const scattered = (op: string, rows: boolean) =>
  assignment((call, operands) => {
    const { b } = call;
    const [content, indices, updates] = [contentOf(call), ...operands].map(realTensor);
    if (!rows) return ordinary(op, call, [content, indices, updates], call.attrs);
    const shape = vectorOf(b, [b.op(ops.Shape, [indices]), b.op(ops.Shape, [content], { start: 1 })]);
    return ordinary(op, call, [content, b.op(ops.Unsqueeze, [indices, [-1]]), b.op(ops.Expand, [updates, shape])]);
  });

const SCATTERS = ['Update', 'Add', 'Sub', 'Min', 'Max'].flatMap((kind) =>
  ['', 'Resource'].flatMap((prefix) => [
    [`${prefix}Scatter${kind}`, scattered(`TensorScatter${kind}`, true)] as const,
    [`${prefix}ScatterNd${kind}`, scattered(`TensorScatter${kind}`, false)] as const,
  ]),
);

const reading =
  (convert: (call: ScopedCall, content: Edge) => Edge): ScopedConverter =>
  (call) => {
    call.attrs.ignore('dtype', 'validate_indices');
    return convert(call, contentOf(call));
  };

export const VARIABLES: Readonly<Record<string, ScopedConverter>> = {
  Const: constant,
  HostConst: constant,
  VarHandleOp: handle,
  Variable: handle,
  VariableV2: handle,
  ReadVariableOp: reading((_, content) => content),
  VariableShape: reading((call, content) => ordinary('Shape', call, [content], call.attrs)),
  ResourceGatherNd: reading((call, content) => ordinary('GatherNd', call, [content, call.edges[1]], call.attrs)),
  ResourceGather: reading((call, content) => {
    const axis = call.b.scalar('int32', call.attrs.int('batch_dims', 0));
    return ordinary('GatherV2', call, [content, call.edges[1], axis], call.attrs);
  }),
  VarIsInitializedOp: ({ b }) => b.scalar('bool', true),
  IsVariableInitialized: reading(({ b }) => b.scalar('bool', true)),
  Assign: replaced,
  AssignVariableOp: replaced,
  AssignAdd: added,
  AssignAddVariableOp: added,
  AssignSub: subtracted,
  AssignSubVariableOp: subtracted,
  StridedSliceAssign: sliceReplaced,
  ResourceStridedSliceAssign: sliceReplaced,
  ...Object.fromEntries(SCATTERS),
};

/** "10 4 0,5:-" is the whole shape, then the first five rows. An empty text is the whole. */
function partOf(name: string, whole: Tensor, spec: string, isComplex: boolean): Tensor {
  if (spec === '') return whole;
  const dims = spec.split(' ').slice(0, -1).map(Number);
  checkSaved(name, whole, { dims: isComplex ? [...dims, 2] : dims });
  const extents = spec.slice(spec.lastIndexOf(' ') + 1).split(':');
  return sliceOf(
    whole,
    extents.map((text): Extent => {
      const [start, length] = text.split(',').map(Number);
      return text === '-' ? {} : { start, length };
    }),
  );
}

/** RestoreV2, or RestoreSlice for one tensor. A tensor that the checkpoint lacks matters only if the model reads it. */
export function restore({ scope, node, operands }: Site): Slot[] {
  const texts = (position: number) =>
    [...requireConstant(realTensor(edgeIn(operands[position])), 'a name').values()].map(String);
  const specs = texts(2);
  const types = node.attrs.get('dtypes')?.list?.type ?? [node.attrs.get('dt')?.type];
  return texts(1).map((name, i) => {
    const whole = scope.environment.resources.bundle?.tensor(toText(name));
    if (!whole) return new Blocked();
    const isComplex = partType(typeName(types[i])) !== undefined;
    const value = scope.b.constant(partOf(toText(name), whole, specs[i] ?? '', isComplex));
    return isComplex ? separated(scope.b, value) : value;
  });
}
