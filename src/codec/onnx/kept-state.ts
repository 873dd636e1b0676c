// ONNX cannot keep state, so a file that we write has it as inputs with defaults, and as outputs. This metadata says how
// many pairs of `state_in.N` and `state_out.N` there are, so that the model keeps them again when it is read.
import { fail } from '../../base/errors.ts';
import type { GraphProto, ModelProto, TensorProto } from './schema.ts';

export const KEPT_STATE_KEY = 'unspool.state';

export interface StatePorts {
  readonly input: string;
  readonly output: string;
  readonly doc?: string;
  readonly saved: TensorProto;
}

export function keptStateIn(model: ModelProto, graph: GraphProto): StatePorts[] {
  const text = model.metadata_props.find(({ key }) => key === KEPT_STATE_KEY)?.value;
  if (text === undefined) return [];
  const damaged = () =>
    fail('invalid-model', `the metadata '${KEPT_STATE_KEY}' does not fit the model's inputs and outputs`);
  const count = /^[1-9]\d*$/.test(text) && Number(text) <= graph.output.length ? Number(text) : damaged();
  return Array.from({ length: count }, (_, n) => {
    const input = graph.input.find(({ name }) => name === `state_in.${n}`);
    const output = graph.output.find(({ name }) => name === `state_out.${n}`);
    const saved = graph.initializer.find(({ name }) => name === input?.name);
    return input?.name && output?.name && saved
      ? { input: input.name, output: output.name, doc: input.doc_string, saved }
      : damaged();
  });
}
