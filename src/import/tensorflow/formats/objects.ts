// A SavedModel's object graph, through which TensorFlow 2 itself restores variables.
import { decode } from '../../../codec/protobuf/decode.ts';
import { toMap } from '../../../codec/tensorflow/graph-schema.ts';
import { type MetaGraphDef, TrackableObjectGraph } from '../../../codec/tensorflow/model-schema.ts';
import type { Source } from '../entry.ts';
import { isVariable, parseRef, type TfNode } from '../graph.ts';
import type { Resources } from '../resources.ts';

/** Gives a function that restores a variable from what the checkpoint holds for an object. */
export function objectRestorer(resources: Resources): (variable: TfNode, object: number) => void {
  const [serialized] = resources.bundle?.strings('_CHECKPOINTABLE_OBJECT_GRAPH') ?? [];
  const saved = serialized ? decode(TrackableObjectGraph, serialized).nodes : [];
  return (variable, object) => {
    resources.variable(variable).saved = resources.bundle?.tensor(saved[object]?.attributes[0]?.checkpoint_key ?? '?');
  };
}

/**
 * Restores the variables that a signature captures and the graph's own restoring passes over.
 * For a Keras 3 model, `tf.saved_model.save` writes one that fills copies of them.
 */
export function restoreCaptured(meta: MetaGraphDef, { program, resources }: Source): void {
  const restoring = program.graph.get(parseRef(meta.saver_def?.restore_op_name ?? '').node);
  const restored = new Set(restoring?.inputs.map(({ node }) => node));
  const unrestored = (edge: string) => {
    const node = program.graph.get(edge);
    return node && isVariable(node) && !restored.has(edge) ? node : undefined;
  };
  const calls = meta.graph_def?.node.filter(
    ({ op, input }) => op === 'StatefulPartitionedCall' && input.some(unrestored),
  );
  if (!calls?.length || !meta.object_graph_def) return;
  const traces = toMap(meta.object_graph_def().concrete_functions);
  const restore = objectRestorer(resources);
  for (const { attr, input } of calls) {
    const objects = traces.get(toMap(attr).get('f')?.func?.name ?? '')?.bound_inputs ?? [];
    // What a function captures comes after its arguments.
    const captured = input.filter((edge) => !edge.startsWith('^')).slice(-objects.length);
    for (const [i, object] of objects.entries()) {
      const variable = unrestored(captured[i]);
      if (variable) restore(variable, object);
    }
  }
}
