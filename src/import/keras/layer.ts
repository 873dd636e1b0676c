// The tree of layers that a model's description becomes, with a place for each weight.

import type { ByteSource } from '../../base/bytes.ts';
import { checkCount } from '../../base/limits.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { JsonObject } from '../../codec/json.ts';
import { type LayerSpec, snakeCase, type Writer } from './spec.ts';

/** A layer within another, under the path that a `.keras` file gives it there. */
export type Part = readonly [slot: string, spec: LayerSpec];

/** What a kind of layer holds. This is all that the readers of weights need to know of it. */
export interface Structure {
  /** Whether it has each of its own variables, in the order in which Keras makes them. */
  variables?(config: JsonObject): Readonly<Record<string, boolean>>;
  /** Those of them that training leaves alone. An `.h5` file puts these last. */
  readonly frozen?: readonly string[];
  /** Those of them that a file may lack, all together. */
  readonly optional?: readonly string[];
  /** Set where Keras 3 saves a part's kernel again, before the layer's own variables. */
  readonly repeatsKernel?: boolean;
  /** Where a file has other variables than the converter reads, this gives the latter. */
  rearranged?(saved: Readonly<Record<string, Tensor>>, config: JsonObject): Readonly<Record<string, Tensor>>;
  parts?(spec: LayerSpec, writer: Writer): readonly Part[];
}

export interface LayerTree<Kind extends Structure = Structure> {
  readonly spec: LayerSpec;
  /** Its name, after those of the layers around it. */
  readonly path: string;
  /** A string says why the layer cannot be converted. */
  readonly kind: Kind | string;
  readonly parts: readonly { readonly slot: string; readonly layer: LayerTree<Kind> }[];
  variables: readonly Variable[];
  /** The tokens that a `.keras` file keeps for it, a line each. Set when the weights are read. */
  vocabulary?: ByteSource;
}

export interface Variable {
  readonly name: string;
  readonly trainable: boolean;
  readonly isOptional: boolean;
  /** Set when the weights are read. */
  tensor?: Tensor;
}

/** The slots of a list of layers: each is named after its class, and numbered from the second on. */
export function numbered(list: string, specs: readonly LayerSpec[]): Part[] {
  const counts = new Map<string, number>();
  return specs.map((spec) => {
    const name = snakeCase(spec.className);
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    return [`${list}/${name}${count > 0 ? `_${count}` : ''}`, spec];
  });
}

export function buildLayers<Kind extends Structure>(
  model: LayerSpec,
  writer: Writer,
  kindOf: (spec: LayerSpec) => Kind | string,
): LayerTree<Kind> {
  const shared = new Map<unknown, LayerTree<Kind>>();
  const build = (spec: LayerSpec, path: string, outerTrains: boolean, depth: number): LayerTree<Kind> => {
    checkCount('nesting', depth, 'the layers are nested');
    const id = spec.entry.shared_object_id;
    const known = id === undefined ? undefined : shared.get(id);
    if (known?.spec.name === spec.name) return known;
    const kind = kindOf(spec);
    const { variables, frozen, optional, parts }: Structure = typeof kind === 'string' ? {} : kind;
    // A model's flag is not its layers': each of those has its own.
    const trains = outerTrains && (spec.config.trainable !== false || 'layers' in spec.config);
    const within = ({ name }: LayerSpec) => (depth === 0 ? name : name === spec.name ? path : `${path}/${name}`);
    const layer: LayerTree<Kind> = {
      spec,
      path,
      kind,
      parts:
        parts?.(spec, writer).map(([slot, part]) => ({ slot, layer: build(part, within(part), trains, depth + 1) })) ??
        [],
      variables: Object.entries(variables?.(spec.config) ?? {}).flatMap(([name, present]) =>
        present
          ? [
              {
                name,
                trainable: trains && !frozen?.includes(name),
                isOptional: Boolean(spec.mayBeUnbuilt || optional?.includes(name)),
              },
            ]
          : [],
      ),
    };
    shared.set(id, layer);
    return layer;
  };
  return build(model, model.name, true, 0);
}

/** A layer and all within it, each once, and outer ones first. */
export const layersIn = <Kind extends Structure>(layer: LayerTree<Kind>): LayerTree<Kind>[] => [
  ...new Set([layer, ...layer.parts.flatMap((part) => layersIn(part.layer))]),
];
