// Runs what the user registered for an operator or a layer.

import { fail, UnspoolError } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { suggestNames } from '../../base/text.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import { Value } from '../../ir/graph.ts';
import { OPS } from '../../ops/registry.ts';
import { coerce } from '../onnx/attributes.ts';
import { attributesFor } from '../onnx/call.ts';
import { Attributes, type Coercion } from './attributes.ts';
import type { CustomOperator, GraphCall } from './custom-operators.ts';
import type { SessionOptions } from './options.ts';
import { Blocked } from './values.ts';

/** A user writes ONNX's integers as numbers. */
const fromNumbers: Coercion = (value, kind) => coerce(Number.isInteger(value) ? BigInt(value as number) : value, kind);

export const graphCall = (b: Builder): GraphCall => ({
  op(name, operands, attributes = {}) {
    const op =
      OPS.get(name) ?? fail('usage', `there is no operator '${name}'`, { hint: suggestNames(name, OPS.keys()) });
    const attrs = new Attributes(Object.entries(attributes), { coerce: fromNumbers });
    const translated = attributesFor(op, attrs);
    attrs.finish();
    return b.node(op, operands as readonly Input[], translated).output;
  },
});

/** What a user's `build` gives. A fault in it is theirs to mend, and is not reported as ours. */
export function resultsOf(build: () => unknown): Value[] {
  let results: unknown[];
  try {
    results = [build()].flat();
  } catch (cause) {
    if (cause instanceof UnspoolError || cause instanceof Blocked || !(cause instanceof Error)) throw cause;
    fail('usage', `its \`build\` failed: ${cause.message}`, { cause });
  }
  if (results.length > 0 && results.every((result) => result instanceof Value)) return results;
  return fail('usage', '`build` must return what `op` or `call` gave');
}

export const registeredOperator = ({ operators = {} }: SessionOptions, name: string): CustomOperator | undefined =>
  Object.hasOwn(operators, name) ? operators[name] : undefined;

function plain(b: Builder, item: unknown): unknown {
  if (Array.isArray(item)) return item.map((part) => plain(b, part));
  if (item instanceof Map) return Object.fromEntries([...item].map(([key, part]) => [key, plain(b, part)]));
  if (item instanceof Tensor) return b.constant(item);
  return typeof item === 'bigint' && Number.isSafeInteger(Number(item)) ? Number(item) : item;
}

/** The attributes are decoded only if `build` asks, since an operator of someone's own may keep them in any form. */
export function buildCustom(
  custom: CustomOperator,
  b: Builder,
  inputs: readonly (Value | undefined)[],
  attributes: () => ReadonlyMap<string, unknown>,
): Value[] {
  return resultsOf(() =>
    custom.build({
      ...graphCall(b),
      inputs,
      get attributes() {
        return plain(b, attributes()) as Record<string, unknown>;
      },
    }),
  );
}
