// The reference interpreter: slow, plain, and the standard that every other engine is held to.

import { product } from '../base/arrays.ts';
import type { Datum } from '../base/datum.ts';
import { checkAborted, fail, locate } from '../base/errors.ts';
import { checkCount } from '../base/limits.ts';
import { checkSize } from '../base/tensor.ts';
import { Builder } from '../ir/builder.ts';
import { cloneRegion, eraseDeadNodes, setResults } from '../ir/edit.ts';
import { isUsed, type Node, type Region, type Value } from '../ir/graph.ts';
import { inferRegion, inferTypes } from '../ir/infer.ts';
import { asList, expansionOf, Refusal } from '../ir/op.ts';
import { plainEvalContext } from '../ir/partial.ts';
import { staticShape, typeOfDatum } from '../ir/types.ts';
import { Generators } from './generators.ts';

export interface InterpretOptions {
  readonly signal?: AbortSignal;
  /** Without these, each seed starts afresh in this run. */
  readonly generators?: Generators;
  /** Called before each step of a loop, and each branch. */
  readonly onStep?: () => void;
  /** Sees every value as it is made, in nested regions too. */
  readonly observe?: (value: Value, datum: Datum) => void;
  /** Hears of each node just before it runs. */
  readonly enter?: (node: Node) => void;
  /** Gives what is to be used in place of each value, within decompositions too. */
  readonly adjust?: (value: Value, datum: Datum) => Datum;
}

interface NodeOptions extends InterpretOptions {
  /** A result to compute even though no node uses it. */
  readonly wanted?: Value;
}

type Slots = readonly (Datum | undefined)[];

/** Decomposes a node at the operands' actual types, and runs that. */
function runDecomposed(node: Node, inputs: Slots, options: NodeOptions): Slots {
  const { op } = node;
  const { check, decompose } = expansionOf(op);
  if (!decompose) fail('unsupported', `${op.name} cannot be run`);
  const b = new Builder();
  b.sources = node.sources;
  const params = inputs.map((datum, i) => datum && b.region.addParam(typeOfDatum(datum) ?? node.input(i).type));
  const concrete = b.node(op, params, node.attrs, node.regions.map(cloneRegion));
  // A decomposition may leave out the results that nothing uses, so the copy must have the same ones in use.
  const wanted = node.outputs.flatMap((output, i) => (isUsed(output) || output === options.wanted ? [i] : []));
  setResults(
    b.region,
    wanted.map((i) => concrete.outputs[i]),
  );
  check?.(b, concrete.inputs, concrete.attrs);
  const replacement = decompose(b, concrete.inputs, concrete.attrs, concrete);
  if (replacement instanceof Refusal) fail('unsupported', `${op.name} cannot be run: ${replacement.reason}`);
  setResults(
    b.region,
    wanted.map((i) => asList(replacement)[i] ?? fail('internal', `${op.name} lacks result ${i}`)),
  );
  eraseDeadNodes(b.region);
  const results = interpret(
    b.region,
    inputs.filter((datum) => datum !== undefined),
    { signal: options.signal, adjust: options.adjust, generators: options.generators },
  );
  return node.outputs.map((_, i) => results[wanted.indexOf(i)]);
}

/** The results of one node. Those that nothing uses may be missing. */
export function evaluateNode(node: Node, inputs: Slots, options: NodeOptions = {}): Slots {
  const { op, regions } = node;
  try {
    if (!op.evaluate) return runDecomposed(node, inputs, options);
    if (regions.length > 0) {
      const results = op.evaluate(inputs, node.attrs, {
        ...plainEvalContext(node.outputs.map((output) => output.type)),
        call(index, args) {
          options.onStep?.();
          return interpret(regions[index], args, options);
        },
        resultTypes: (index, params) =>
          inferRegion(
            cloneRegion(regions[index]),
            params.map((type, i) => type ?? regions[index].params[i].type),
          ) ?? [],
      });
      return asList(results);
    }
    const operands = inputs.map((datum, i) => datum && (typeOfDatum(datum) ?? node.input(i).type));
    const { types, attrs } = inferTypes(node, operands);
    // An operator may work out where each element comes from before it allocates any.
    for (const type of types) {
      const dims = type.kind === 'tensor' && staticShape(type.shape);
      if (dims) checkSize(type.dtype, product(dims));
    }
    const context = plainEvalContext(types, operands);
    if (op.impure) context.random = (seed) => (options.generators ?? new Generators()).of(node, seed);
    return asList(op.evaluate(inputs, attrs, context));
  } catch (error) {
    throw locate(error, { node: node.sources[0] });
  }
}

/** For running a node ahead of time, when a loop that never ends must not hold up a conversion. */
export function aheadOfTime(): InterpretOptions {
  let steps = 0;
  return { onStep: () => checkCount('folding', ++steps, 'a loop over constants takes') };
}

export function interpret(region: Region, args: readonly Datum[], given: InterpretOptions = {}): Datum[] {
  const options = given.generators ? given : { ...given, generators: new Generators() };
  checkAborted(options.signal);
  const live = new Map<Value, { datum: Datum; readers: number }>();
  const define = (value: Value, made: Datum | undefined) => {
    if (!made) return;
    const datum = options.adjust?.(value, made) ?? made;
    options.observe?.(value, datum);
    if (isUsed(value)) live.set(value, { datum, readers: value.users.size });
  };
  const read = (value: Value) => live.get(value)?.datum ?? fail('internal', 'a value is read before it is made');

  for (const [i, param] of region.params.entries()) define(param, args[i]);
  for (const node of region.nodes()) {
    options.enter?.(node);
    const results = evaluateNode(
      node,
      node.inputs.map((value) => value && read(value)),
      options,
    );
    for (const value of new Set(node.operands)) {
      const entry = live.get(value);
      if (entry && --entry.readers === 0) live.delete(value);
    }
    for (const [i, output] of node.outputs.entries()) define(output, results[i]);
  }
  return region.results.map(read);
}
