// A SavedModel that has no signature still has its traced functions, in the object graph. This calls one.
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import { plural } from '../../../base/text.ts';
import { typeName } from '../../../codec/tensorflow/dtypes.ts';
import { toMap } from '../../../codec/tensorflow/graph-schema.ts';
import type { SavedObjectGraph, StructuredValue } from '../../../codec/tensorflow/model-schema.ts';
import { dimsOf } from '../../../codec/tensorflow/tensor.ts';
import { inputType } from '../declared-types.ts';
import type { Signature, Source } from '../entry.ts';
import { firstResult, makeNode, type Ref } from '../graph.ts';
import { objectRestorer } from './objects.ts';

interface Leaf {
  /** The name that a dictionary gives it. */
  readonly key?: string;
  readonly spec: NonNullable<StructuredValue['tensor_spec_value']>;
}

/** The tensors of a structure, in the order that TensorFlow flattens it in. */
function leavesOf(value: StructuredValue = {}, key?: string): Leaf[] {
  const { tensor_spec_value: spec, list_value, tuple_value, dict_value, named_tuple_value } = value;
  if (spec) return [{ key, spec }];
  const fields =
    dict_value?.fields.toSorted((a, b) => ((a.key ?? '') < (b.key ?? '') ? -1 : 1)) ?? named_tuple_value?.values;
  return (
    fields?.flatMap((field) => leavesOf(field.value, field.key)) ??
    (list_value ?? tuple_value)?.values.flatMap((item) => leavesOf(item)) ??
    []
  );
}

/** Adds the node for an object that the function captured. */
function captured(objects: SavedObjectGraph, { program, resources }: Source, ids: readonly number[]): Ref[] {
  const restore = objectRestorer(resources);
  return ids.map((id) => {
    const { constant, variable } = objects.nodes[id] ?? {};
    if (constant?.operation) return firstResult(constant.operation);
    if (!variable) {
      const hint = 'Save the model with a signature.';
      fail('unsupported', 'the function captures something that is neither a variable nor a constant', { hint });
    }
    const attrs = new Map([['dtype', { type: variable.dtype }]]);
    const node = makeNode(`${variable.name} (object ${id})`, 'VarHandleOp', [], { attrs });
    program.graph.set(node.name, node);
    restore(node, id);
    return firstResult(node.name);
  });
}

/** Those of the root object if it is a function itself, or else of its `__call__`, or of its only function. */
function tracesOfRoot({ nodes }: SavedObjectGraph): readonly string[] {
  const tracesOf = (id = 0) => {
    const bare = nodes[id]?.bare_concrete_function?.concrete_function_name;
    return bare ? [bare] : (nodes[id]?.function?.concrete_functions ?? []);
  };
  if (tracesOf(0).length > 0) return tracesOf(0);
  const functions = nodes[0]?.children.filter(({ node_id }) => tracesOf(node_id).length > 0) ?? [];
  const chosen = functions.length === 1 ? functions[0] : functions.find(({ local_name }) => local_name === '__call__');
  return chosen ? tracesOf(chosen.node_id) : [];
}

/** Adds a call of the root object to the graph. `index` says which of its traces, where it has several. */
export function concreteFunction(
  objects: SavedObjectGraph | undefined,
  source: Source,
  index: number | undefined,
): Signature {
  const traces = objects ? tracesOfRoot(objects) : [];
  if (!objects || traces.length === 0) {
    const hint = 'Save it again with tf.saved_model.save(model, path, signatures=...).';
    fail('unknown-name', 'the model has no traced __call__ function to take the place of a signature', { hint });
  }
  const name = index === undefined && traces.length > 1 ? undefined : traces[index ?? 0];
  if (name === undefined) {
    const hint = `Choose one with ${option('concreteFunction')}, from 0 to ${traces.length - 1}.`;
    fail('unknown-name', `the model's __call__ has ${plural(traces.length, 'trace')}`, { hint });
  }
  const trace = toMap(objects.concrete_functions).get(name) ?? fail('invalid-model', `no function is named '${name}'`);
  const { program } = source;
  const inputs = leavesOf(trace.canonicalized_input_signature).map(({ key, spec }, i) => {
    const node = makeNode(`${i} (argument)`, 'Placeholder', []);
    program.graph.set(node.name, node);
    const type = inputType(typeName(spec.dtype), dimsOf(spec.shape));
    return { name: spec.name || key || `args_${i}`, ref: firstResult(node.name), type };
  });
  const operands = [...inputs.map(({ ref }) => ref), ...captured(objects, source, trace.bound_inputs)];
  const call = program.call(`${name} (call)`, name, operands);
  if (call.bodies?.()[0].params.length !== operands.length)
    fail('unsupported', 'the function takes a sparse, ragged or other composite tensor');
  program.graph.set(call.name, call);
  const outputs = leavesOf(trace.output_signature).map(({ key }, i) => ({
    name: key ?? `output_${i}`,
    ref: { node: call.name, index: i },
  }));
  return { inputs, outputs };
}
