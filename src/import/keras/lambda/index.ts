// Lambda layers. A file holds the bytecode of the function, which is read as data and never run.
import { fail, locate } from '../../../base/errors.ts';
import { reachable } from '../../../base/traversal.ts';
import { isJsonObject, type Json } from '../../../codec/json.ts';
import { decompile } from '../../../codec/python/decompile.ts';
import type { Value } from '../../../ir/graph.ts';
import { decode, KerasTensor } from '../arguments.ts';
import type { Call, LayerKind } from '../call.ts';
import { hintWithStub } from '../layers/custom.ts';
import { evaluate } from './evaluate.ts';
import { fromArgument, isSequence, type PythonObject, refuse, tensorsIn } from './objects.ts';

/** Keras 2.0 saved the bytes as characters, and later versions as base64. */
function bytesIn(code: string): Uint8Array {
  const packed = code.replaceAll('\n', '');
  const isBase64 = packed.length % 4 === 0 && /^[a-z\d+/]+={0,2}$/i.test(packed);
  return Uint8Array.from(isBase64 ? atob(packed) : code, (character) => character.charCodeAt(0));
}

function savedFunction(saved: Json | undefined) {
  const decoded: unknown = decode(saved);
  const config = isJsonObject(decoded) && isJsonObject(decoded.config) ? decoded.config : {};
  const [code, defaults, closure] = Array.isArray(decoded) ? decoded : [config.code, config.defaults, config.closure];
  if (typeof code !== 'string') fail('unsupported', 'the file holds only the name of its function');
  const objectsIn = (list: unknown) => (Array.isArray(list) ? list.map(fromArgument) : []);
  return { ...decompile(bytesIn(code)), defaults: objectsIn(defaults), closure: objectsIn(closure) };
}

/** `offered` are the keywords that the function gets only if it has a parameter for them. */
function callSaved(
  call: Call,
  saved: Json | undefined,
  args: readonly PythonObject[],
  kwargs: Readonly<Record<string, unknown>> = {},
  offered: Readonly<Record<string, PythonObject>> = {},
): PythonObject {
  const { defaults, closure, ...code } = savedFunction(saved);
  const { parameters, keywordOnly, free } = code;
  if (args.length > parameters.length) fail('unsupported', 'a function that takes *args is not supported');
  const variables = new Map([
    ...closure.map((item, i) => [free[i], item] as const),
    ...defaults.map((item, i) => [parameters[parameters.length - defaults.length + i], item] as const),
    ...Object.entries(kwargs)
      .filter(([name]) => parameters.includes(name) || keywordOnly.includes(name))
      .map(([name, given]) => [name, fromArgument(given)] as const),
    ...Object.entries(offered).filter(([name]) => parameters.includes(name)),
    ...args.map((item, i) => [parameters[i], item] as const),
  ]);
  return evaluate(call, code, variables);
}

/** Whether all that leads from the inputs to the results works element by element. */
function isElementwise({ tensors }: Call, results: readonly KerasTensor[]): boolean {
  const inputs = new Set(tensors.map(({ value }) => value));
  const producer = (value: Value) => (inputs.has(value) || value.constant ? undefined : value.producer);
  const values = reachable(
    results.map(({ value }) => value),
    (value) => producer(value)?.inputs.filter((input) => input !== undefined) ?? [],
  );
  return [...values].every((value) => !producer(value) || value.producer?.op.elementwise);
}

/** A tensor that comes through unchanged keeps its mask. Any other has the one that the layer's `mask` gives. */
function masked(call: Call, results: readonly KerasTensor[], ofLayer: () => PythonObject): KerasTensor[] {
  const { writer, layer } = call;
  if (results.some(({ mask }) => mask) && !writer.isStandalone) {
    if (writer.since(2, 4) && results.every(({ mask }) => mask)) return [...results];
    if (!layer.spec.config.mask && writer.since(2, 4)) return [...results];
    fail('unsupported', 'a function that hands on a masked tensor unchanged is not supported here');
  }
  const masks = layer.spec.config.mask ? [ofLayer()].flat() : [];
  return results.map(({ value }, i) => {
    const mask = masks[i] ?? null;
    return new KerasTensor(
      value,
      mask instanceof KerasTensor ? mask.value : mask === null ? undefined : refuse('masks with', mask),
    );
  });
}

function convert(call: Call): KerasTensor[] {
  const { writer, tensors, training, context } = call;
  const { config } = call.layer.spec;
  call.config.ignore(...Object.keys(config));
  const given = fromArgument(call.arguments.args[0]);
  // Keras 2 saves one tensor as a list of one.
  const input = isSequence(given) && given.length === 1 && !writer.since(3) ? given[0] : given;
  const masks = call.givenMasks.map((mask) => (mask ? new KerasTensor(mask) : null));
  const mask = isSequence(input) && masks.some(Boolean) ? masks : (masks[0] ?? null);
  const kwargs = decode(config.arguments);
  const result = callSaved(call, config.function, [input], isJsonObject(kwargs) ? kwargs : {}, { mask, training });
  const results = tensorsIn(result);
  if (results.length !== [result].flat().length || tensors.length === 0) refuse('returns', result);
  if (context.foldsSteps && !isElementwise(call, results))
    fail('unsupported', 'within TimeDistributed, only a function that works element by element is supported');
  return masked(call, results, () => callSaved(call, config.mask, [input, mask]));
}

export const LAMBDA: LayerKind = {
  isWrapper: true,
  call(call) {
    try {
      return convert(call);
    } catch (error) {
      throw locate(error, { hint: hintWithStub([call.layer.spec]) });
    }
  },
};
