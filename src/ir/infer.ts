import { type DType, isInteger } from '../base/dtype.ts';
import { assert, fail, locate } from '../base/errors.ts';
import { normalizeAxis } from '../base/indexing.ts';
import type { Attrs } from './attrs.ts';
import { setType } from './edit.ts';
import { type Node, type Region, Value } from './graph.ts';
import { Inference } from './infer-context.ts';
import { evaluatePartially } from './partial.ts';
import { type AnyOp, asList, type OperandKind, operandSpec } from './schema.ts';
import { formatType, type Type } from './types.ts';

type Inputs = readonly (Type | undefined)[];

const tensorOf = (accepts: (dtype: DType) => boolean) => (type: Type) =>
  type.kind === 'tensor' && (type.dtype === 'unknown' || accepts(type.dtype));

const OPERAND_KINDS: Record<OperandKind, readonly [description: string, accepts: (type: Type) => boolean]> = {
  same: ['a tensor', tensorOf(() => true)],
  tensor: ['a tensor', tensorOf(() => true)],
  int64: ['int64', tensorOf((dtype) => dtype === 'int64')],
  int: ['of an integer type', tensorOf(isInteger)],
  bool: ['bool', tensorOf((dtype) => dtype === 'bool')],
  list: ['a list', (type) => type.kind === 'list'],
  any: ['anything', () => true],
};

function checkOperands(op: AnyOp, inputs: Inputs): void {
  let shared: DType | undefined;
  for (const [position, type] of inputs.entries()) {
    const spec =
      operandSpec(op, position) ?? fail('ill-typed', `${op.name} takes at most ${op.inputs.length} operands`);
    if (!type) {
      if (!spec.optional) fail('ill-typed', `${op.name} needs its operand '${spec.name}'`);
      continue;
    }
    const [description, accepts] = OPERAND_KINDS[spec.kind];
    if (!accepts(type))
      fail('ill-typed', `the operand '${spec.name}' of ${op.name} must be ${description}, and is ${formatType(type)}`);
    if (spec.kind !== 'same' || type.dtype === 'unknown') continue;
    shared ??= type.dtype;
    if (type.dtype !== shared) fail('ill-typed', `the operands of ${op.name} mix ${shared} and ${type.dtype}`);
  }
}

function normalizeAttrs(op: AnyOp, inputs: Inputs, given: Attrs): Attrs {
  let attrs = given;
  const rank = inputs[0]?.kind === 'tensor' ? inputs[0].shape?.length : undefined;
  for (const name in op.attrs) {
    const axis = attrs[name];
    if (op.attrs[name].kind !== 'axis' || rank === undefined || typeof axis !== 'number') continue;
    if (normalizeAxis(axis, rank) !== axis) attrs = { ...attrs, [name]: axis + rank };
  }
  return op.normalize ? { ...attrs, ...op.normalize(inputs, attrs) } : attrs;
}

export interface Inferred extends Pick<Node, 'attrs' | 'guards' | 'symbols'> {
  readonly types: readonly Type[];
}

/** Runs an operator's shape rule. It changes nothing but the types inside `node.regions`. */
export function inferTypes(node: Pick<Node, 'op' | 'attrs' | 'regions' | 'symbols'>, inputs: Inputs): Inferred {
  checkOperands(node.op, inputs);
  const attrs = normalizeAttrs(node.op, inputs, node.attrs);
  const context = new Inference(node, inputs, inferRegion);
  const types = asList(node.op.infer(inputs, attrs, context));
  return { types, attrs, guards: context.guards, symbols: context.symbols };
}

/** Brings a node's result types up to date, and marks the users of those that changed as stale. Returns its normal attributes. */
function retype(node: Node): Attrs {
  try {
    const inputs = node.inputs.map((value) => value?.type);
    const { types: plain, attrs, guards, symbols } = inferTypes(node, inputs);
    const types = node.regions.length > 0 ? plain : evaluatePartially(node.op, inputs, attrs, plain);
    if (node.outputs.length === 0) node.outputs = types.map((type) => new Value(type, node.parent, node));
    assert(types.length === node.outputs.length, `the number of results of ${node.op.name} changed`);
    for (const [i, output] of node.outputs.entries()) setType(output, types[i]);
    Object.assign(node, { guards, symbols, stale: false, isNormal: false });
    return attrs;
  } catch (error) {
    throw locate(error, { node: node.sources[0] });
  }
}

/** Infers a node whose operand types are settled, so that its attributes may be specialised to them. */
export function inferNode(node: Node): void {
  node.attrs = retype(node);
  node.isNormal = true;
}

/**
 * Gives a region's parameters new types, and infers again what that affects. Attributes stay as they are,
 * since a loop tries types that it may have to widen.
 */
export function inferRegion(region: Region, params: readonly Type[]): readonly Type[] | undefined {
  assert(params.length === region.params.length, `${params.length} operands for ${region.params.length} parameters`);
  for (const [i, param] of region.params.entries()) setType(param, params[i]);
  for (const node of region.nodes()) if (node.stale) retype(node);
  region.end.stale = false;
  return region.traps ? undefined : region.results.map((result) => result.type);
}

/** Specialises a node's attributes to its settled operand types, without inferring it. */
export function normalizeNode(node: Node): void {
  if (node.isNormal) return;
  node.attrs = normalizeAttrs(
    node.op,
    node.inputs.map((value) => value?.type),
    node.attrs,
  );
  node.isNormal = true;
}
