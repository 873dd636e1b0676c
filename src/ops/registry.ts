import type { AnyOp } from '../ir/op.ts';
import * as exported from './index.ts';

export const isOp = (item: unknown): item is AnyOp => typeof item === 'object' && item !== null && 'infer' in item;

/** Every operator by name. */
export const OPS: ReadonlyMap<string, AnyOp> = new Map(
  Object.values<unknown>(exported)
    .filter(isOp)
    .map((op) => [op.name, op]),
);
