// Gives each variable its saved tensor, from any of the three ways in which files arrange them.
import { groupBy } from '../../base/arrays.ts';
import type { ByteSource } from '../../base/bytes.ts';
import { fail, locate } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { plural } from '../../base/text.ts';
import type { Hdf5Object } from '../../codec/hdf5/index.ts';
import { type LayerTree, layersIn, type Variable } from './layer.ts';

export type Asset = readonly [path: string, file: ByteSource];
export type WeightReader = (model: LayerTree) => void;

const mismatch = ({ path, spec }: LayerTree, reason: string): never =>
  fail('invalid-model', reason, {
    node: { name: path, op: spec.className },
    hint: 'The weights may belong to another model.',
  });

const checkCount = (layer: LayerTree, needs: number, has: number) =>
  needs === has || mismatch(layer, `the layer needs ${plural(needs, 'weight')}, and the file holds ${has}`);

/** The items for which a file holds a tensor, given how many it holds: all, or else those that are not optional. */
const savedAmong = <T>(items: readonly T[], variableOf: (item: T) => Variable, count: number) =>
  count >= items.length ? items : items.filter((item) => !variableOf(item).isOptional);

const hasVariables = (layer: LayerTree) => layersIn(layer).some(({ variables }) => variables.length > 0);

const isKnown = (layer: LayerTree) => layersIn(layer).every(({ kind }) => typeof kind !== 'string');

/** Versions differ in which attributes are private and in what holds the layers, and Windows wrote backslashes. */
const plainPath = (path: string) =>
  path
    .replaceAll('\\', '/')
    .replace(/_layer_checkpoint_dependencies|_pipeline_layers/g, 'layers')
    .replace(/(^|\/)_/g, '$1');

const withoutNumber = (name: string) => name.replace(/_\d+$/, '');

/** Keras 2.13 counts a layer with weights twice: `dense`, `dense_2`, `dense_4`. So the layers of a class go by order. */
function renumbered({ parts }: LayerTree, prefix: string, paths: readonly string[]) {
  const within = paths.filter((path) => path.startsWith(`${prefix}layers/`));
  const slots = new Set(within.map((path) => path.slice(prefix.length).split('/', 2).join('/')));
  const saved = groupBy(slots, withoutNumber);
  const weighted = groupBy(
    parts.filter(({ layer }) => hasVariables(layer)),
    ({ slot }) => withoutNumber(slot),
  );
  return new Map(
    [...weighted].flatMap(([stem, group]) => {
      const names = saved.get(stem)?.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
      return names?.length === group.length ? group.map((part, i) => [part, names[i]] as const) : [];
    }),
  );
}

/** A `.keras` or `.weights.h5` file: each layer's variables are numbered, under the path that leads to it. */
export function byPath(shards: readonly Hdf5Object[], assets: readonly Asset[] = []): WeightReader {
  const entries = shards.flatMap((shard) => [...shard.datasets((path) => !/^_?(optimizer|metrics)/.test(path))]);
  const datasets = new Map(entries.map(([path, dataset]) => [plainPath(path), dataset]));
  const groups = groupBy(datasets.keys(), (path) => path.slice(0, path.lastIndexOf('vars/')));
  const skipsNumbers = entries.some(([path]) => path.startsWith('_layer_checkpoint_dependencies'));
  return (model) => {
    const seen = new Set<LayerTree>();
    const visit = (layer: LayerTree, prefix: string) => {
      if (seen.has(layer) || typeof layer.kind === 'string') return;
      seen.add(layer);
      const saved = groups.get(prefix)?.length ?? 0;
      const variables = savedAmong(layer.variables, (variable) => variable, saved);
      const first = layer.kind.repeatsKernel && saved > variables.length ? 1 : 0;
      if (saved - first > variables.length && datasets.get(`${prefix}vars/0`)?.tensor().dtype === 'int8')
        fail(
          'unsupported',
          'the weights are quantised, and the file does not say how, so Keras cannot load it either',
          {
            node: { name: layer.path, op: layer.spec.className },
            hint: `Save the model before it is quantised, and use ${option('quantize')}.`,
          },
        );
      checkCount(layer, variables.length, saved - first);
      for (const [i, variable] of variables.entries())
        variable.tensor =
          (datasets.get(`${prefix}vars/${first + i}`) ?? datasets.get(`${prefix}vars/${variable.name}`))?.tensor() ??
          mismatch(layer, `'${variable.name}' is missing`);
      layer.vocabulary = assets.find(([path]) => plainPath(path) === `assets/${prefix}vocabulary.txt`)?.[1];
      const slots = skipsNumbers ? renumbered(layer, prefix, [...groups.keys()]) : undefined;
      for (const part of layer.parts) visit(part.layer, `${prefix + (slots?.get(part) ?? plainPath(part.slot))}/`);
    };
    visit(model, '');
  };
}

/** A list that is too long for one attribute is split among several, with numbers after its name. */
export function namesIn(group: Hdf5Object, attribute: string): string[] {
  const parts = [group.attribute(attribute)];
  if (!parts[0]) for (let i = 0; i === 0 || parts.at(-1); i++) parts.push(group.attribute(attribute + i));
  return parts.flatMap((part) => Array.from(part?.values() ?? [], String));
}

const segmentsOf = (name: string) => name.replace(/:\d+$/, '').split('/');

/** The last part of a saved name, without the number that makes it unique. */
const leafOf = (name: string) => withoutNumber(segmentsOf(name).at(-1) ?? '');

/**
 * An `.h5` file: a list for each layer of the model. Like Keras we go by position, since names are unreliable. Within
 * a nested model the trainable weights come first, or else each layer's come together: the names tell which.
 */
export const byPosition =
  (root: Hdf5Object): WeightReader =>
  (model) => {
    const lists = namesIn(root, 'layer_names').flatMap((name) => {
      const group = root.get(name) ?? mismatch(model, `the weights of '${name}' are missing`);
      const names = namesIn(group, 'weight_names');
      return names.length > 0 ? [{ name, group, names }] : [];
    });
    const named = new Map(lists.map((list) => [list.name, list]));
    const layers = [...new Set(model.parts.map(({ layer }) => layer))].filter(isKnown);
    const weighted = layers.filter(hasVariables);
    // Weights that were saved apart may come from another build of the model, which numbered its layers otherwise.
    const inOrder = lists.length === weighted.length && weighted.some(({ spec }) => !named.has(spec.name));
    for (const [i, layer] of (inOrder ? weighted : layers).entries()) {
      const { group, names = [] } = (inOrder ? lists[i] : named.get(layer.spec.name)) ?? {};
      const all = layersIn(layer).flatMap((owner) => owner.variables.map((variable) => ({ owner, variable })));
      const together = savedAmong(all, ({ variable }) => variable, names.length);
      checkCount(layer, together.length, names.length);
      const agreement = (order: typeof together) =>
        order.reduce(
          (score, { owner, variable }, k) =>
            score +
            Number(leafOf(names[k]) === variable.name) +
            Number(segmentsOf(names[k]).includes(owner.spec.name)) +
            Number(leafOf(names[k]) === `${owner.spec.name}_${variable.name}`),
          0,
        );
      const sorted = together.toSorted((a, b) => Number(b.variable.trainable) - Number(a.variable.trainable));
      for (const [k, { variable }] of (agreement(together) > agreement(sorted) ? together : sorted).entries())
        variable.tensor = group?.get(names[k])?.tensor() ?? mismatch(layer, `'${names[k]}' is missing`);
    }
  };

/** TF.js: a name ends with the variable's, after those of some of the layers around it. Ties go by order. */
export const byName =
  (tensors: ReadonlyMap<string, Tensor>): WeightReader =>
  (model) => {
    const unused = groupBy(tensors.keys(), leafOf);
    const layerNames = new Set([...layersIn(model)].map(({ spec }) => spec.name));
    // TensorFlow numbers a scope that is taken, as it is once a model has been loaded twice.
    const layerFor = (scope: string) => (layerNames.has(scope) ? scope : scope.replace(/_\d+$/, ''));
    const take = (layer: LayerTree, variable: Variable) => {
      const candidates = unused.get(variable.name) ?? [];
      const around = layer.path.split('/');
      const scores = candidates.map((name) => {
        const scopes = segmentsOf(name).slice(0, -1);
        const shared = scopes.filter((scope) => around.includes(scope) || layerFor(scope) === layer.spec.name).length;
        return shared > 0 ? shared - (scopes.length - shared) / 100 : 0;
      });
      const best = scores.reduce((most, score) => Math.max(most, score), 0);
      if (best <= 0) mismatch(layer, `the manifest lacks its '${variable.name}'`);
      return tensors.get(candidates.splice(scores.indexOf(best), 1)[0]);
    };
    for (const layer of layersIn(model))
      for (const variable of layer.variables) variable.tensor = take(layer, variable);
  };

export const noWeights: WeightReader = (model) => {
  if (hasVariables(model))
    fail('io', 'this file holds an architecture and no weights', {
      hint: `Name the file of weights with ${option('weights')}.`,
    });
};

/** Reads the weights into a model, as its converters want them. */
export function assignWeights(model: LayerTree, read: WeightReader): void {
  read(model);
  for (const layer of layersIn(model)) {
    const { kind, variables, spec, path } = layer;
    if (typeof kind === 'string' || !kind.rearranged || variables.some(({ tensor }) => !tensor)) continue;
    const saved = Object.fromEntries(variables.map(({ name, tensor }) => [name, tensor as Tensor]));
    try {
      const tensors = Object.entries(kind.rearranged(saved, spec.config));
      layer.variables = tensors.map(([name, tensor]) => ({ ...variables[0], name, tensor }));
    } catch (error) {
      throw locate(error, { node: { name: path, op: spec.className } });
    }
  }
}
