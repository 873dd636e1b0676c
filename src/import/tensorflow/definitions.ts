// What a file says of its operators. SavedModels and checkpoints define all that they use, custom ones too.
import { repeat } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { AttrValue } from '../../codec/tensorflow/graph-schema.ts';
import type { TfNode } from './graph.ts';

type Defined = Pick<TfNode, 'attrs' | 'definition'>;

const MAX_RESULTS = 2 ** 16;

/** The attributes, with those that were stripped for holding their defaults. */
export function withDefaults({ attrs, definition }: Defined): Map<string, AttrValue> {
  const defaults = definition?.attr.flatMap(({ name = '', default_value: value }) =>
    value ? [[name, value] as const] : [],
  );
  return new Map([...(defaults ?? []), ...attrs]);
}

/** One entry for each result. Those that make up a list share its name. */
export function definedResults(node: Defined): { name?: string; type?: number }[] | undefined {
  const attrs = withDefaults(node);
  return node.definition?.output_arg.flatMap(
    ({ name, type, type_attr = '', number_attr = '', type_list_attr = '' }) => {
      const count = Number(attrs.get(number_attr)?.i ?? 1);
      if (count < 0 || count > MAX_RESULTS) fail('invalid-model', `a node claims to have ${count} results`);
      const types = attrs.get(type_list_attr)?.list?.type ?? repeat(type ?? attrs.get(type_attr)?.type, count);
      return types.map((type) => ({ name, type }));
    },
  );
}
