// Runs a layer that the user registered.
import { option, quote } from '../../../base/option-names.ts';
import { type JsonObject, withPlainNumbers } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { graphCall, resultsOf } from '../../common/custom.ts';
import { KerasTensor, leavesOf } from '../arguments.ts';
import type { LayerKind } from '../call.ts';
import type { CustomCall, CustomLayer } from '../custom-layers.ts';
import { BUILT_IN, EXPORT_HINT, type LayerSpec, specOf } from '../spec.ts';

export const customKind = (custom: CustomLayer): LayerKind => ({
  variables: () => Object.fromEntries((custom.weights ?? []).map((name) => [name, true])),
  frozen: custom.frozen,
  keepsMask: custom.supportsMasking,
  parts: ({ config }) =>
    Object.entries(custom.sublayers?.(withPlainNumbers(config)) ?? {}).map(([slot, part]) => [
      slot,
      specOf({ ...BUILT_IN, ...part, config: { name: slot, trainable: true, ...part.config } }),
    ]),
  call(call) {
    const { b, layer, mask } = call;
    const { args, kwargs } = call.arguments;
    const given = Object.entries(kwargs).filter(([name]) => name !== 'mask');
    const tensors = leavesOf([args, given.map(([, value]) => value)], KerasTensor);
    const inputs = tensors.map((tensor) => call.cast(tensor));
    call.config.ignore(...Object.keys(layer.spec.config));
    call.keywords.ignore(...Object.keys(kwargs), ...args.map((_, i) => `argument ${i + 1}`));
    const masks = new Map(inputs.map((input, i) => [input, tensors[i].mask]));
    const described: CustomCall = {
      ...graphCall(b),
      config: withPlainNumbers(layer.spec.config),
      inputs,
      keywords: Object.fromEntries(
        given.filter(([, value]) => leavesOf(value, KerasTensor).length === 0),
      ) as JsonObject,
      mask,
      weights: Object.fromEntries(layer.variables.map(({ name }) => [name, call.weight(name)])),
      call(slot, ...operands) {
        const [result] = call
          .part(
            slot,
            (operands as Value[]).map((operand) => new KerasTensor(operand, masks.get(operand))),
          )
          .run();
        const value = call.cast(result);
        masks.set(value, result.mask);
        return value;
      },
    };
    return resultsOf(() => custom.build(described));
  },
});

/** What to do about layers that cannot be read, with a module to start from. A Lambda goes by its own name. */
export function hintWithStub(layers: readonly LayerSpec[]): string {
  const keys = new Set(layers.map(({ className, name }) => (/Lambda$/.test(className) ? name : className)));
  const stubs = [...keys].map(
    (key) => `${quote(key)}: { weights: [], build: ({ inputs, weights, config, op }) => op('TODO', inputs) }`,
  );
  return `${EXPORT_HINT} Or say what each does, with ${option('layers')}, starting from: export default { ${stubs.join(', ')} };`;
}
