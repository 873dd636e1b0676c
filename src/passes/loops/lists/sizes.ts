// Reading a size from whatever value has it at some point of a graph.

import { complete } from '../../../base/arrays.ts';
import type * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { sizeOf, vectorOf } from '../../../ops/build/index.ts';

/** A size as an int64 scalar, read from the shape of some value that comes before `node`. */
export function extentBefore(b: Builder, node: Node<unknown>, extent: dim.Dim | undefined): number | Value | undefined {
  if (typeof extent !== 'object') return extent;
  const nodes = node.parent.nodes();
  const earlier = nodes.slice(0, nodes.indexOf(node as Node)).flatMap(({ outputs }) => outputs);
  for (const value of [...node.parent.params, ...earlier]) {
    const axis = value.type.kind === 'tensor' ? (value.type.shape?.indexOf(extent) ?? -1) : -1;
    if (axis >= 0) return sizeOf(b, value, axis);
  }
  return undefined;
}

export function shapeBefore(b: Builder, node: Node<unknown>, shape: readonly dim.Dim[]): Value | undefined {
  const extents = complete(shape.map((extent) => extentBefore(b, node, extent)));
  return extents && vectorOf(b, extents);
}
