// Runs a layer that the user registered.
import { fail } from '../../../base/errors.ts';
import { suggestNames } from '../../../base/text.ts';
import { type JsonObject, withPlainNumbers } from '../../../codec/json.ts';
import type { Attrs } from '../../../ir/attrs.ts';
import type { Input } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import { OPS } from '../../../ops/registry.ts';
import { KerasTensor, leavesOf } from '../arguments.ts';
import type { LayerKind } from '../call.ts';
import type { CustomLayer } from '../custom-layers.ts';
import { BUILT_IN, specOf } from '../spec.ts';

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
    const results = custom.build({
      config: withPlainNumbers(layer.spec.config),
      inputs,
      keywords: Object.fromEntries(
        given.filter(([, value]) => leavesOf(value, KerasTensor).length === 0),
      ) as JsonObject,
      mask,
      weights: Object.fromEntries(layer.variables.map(({ name }) => [name, call.weight(name)])),
      op(name, operands, attributes) {
        const op =
          OPS.get(name) ?? fail('usage', `there is no operator '${name}'`, { hint: suggestNames(name, OPS.keys()) });
        return b.node(op, operands as readonly Input[], attributes as Attrs).output;
      },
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
    });
    if ([results].flat().every((result) => result instanceof Value)) return results as Value | Value[];
    return fail('usage', "a custom layer's `build` must return what `op` or `call` gave");
  },
});
