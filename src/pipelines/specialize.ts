// Telling a model more of its inputs than it was imported with: their sizes, or their values.
import { needsFacts } from '../base/obstacles.ts';
import { Tensor } from '../base/tensor.ts';
import { InputSpecs, withFixedAxes } from '../import/common/inputs.ts';
import type { SessionOptions } from '../import/common/options.ts';
import { Builder } from '../ir/builder.ts';
import { cloneRegion, replaceUses } from '../ir/edit.ts';
import { inferRegion } from '../ir/infer.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { type Type, tensorType } from '../ir/types.ts';

/** What is known of a model's inputs, beyond what its file says. */
export type InputFacts = Pick<SessionOptions, 'shapes' | 'dims' | 'pins'>;

/** For `catch`: gives nothing where more facts might help, and otherwise throws. */
export function unlessFactsWouldHelp(error: unknown): undefined {
  if (!needsFacts(error)) throw error;
}

/** A copy with a narrower type, or a value, for each input. One that has a value is still fed, and no longer read. */
export function narrowInputs<M extends Model>(model: M, inputs: readonly (Type | Tensor)[]): M {
  const graph = cloneRegion(model.graph);
  const b = new Builder(graph.first);
  for (const [i, input] of inputs.entries())
    if (input instanceof Tensor) replaceUses(graph.params[i], b.constant(input));
  inferRegion(
    graph,
    inputs.map((input) => (input instanceof Tensor ? tensorType(input.dtype, input.dims) : input)),
  );
  return { ...model, graph };
}

/** The model as an importer would give it under these facts. They must free no size that it has fixed. */
export function specialize<M extends Model>(source: M, facts: InputFacts): M {
  const specs = new InputSpecs(facts);
  const declared = source.graph.params.map(({ type }) => type);
  const own = ownPorts(source, source.inputs).map(({ name }, i) => specs.resolve(name, declared[i]));
  specs.checkAllMatched();
  const resolved = [...own, ...declared.slice(own.length)];
  const model = narrowInputs(source, resolved);
  model.graph.params = model.graph.params.filter((_, i) => !(resolved[i] instanceof Tensor));
  const inputs = resolved.flatMap((type, i) =>
    type instanceof Tensor ? [] : withFixedAxes(source.inputs[i], declared[i], type),
  );
  const pinned = resolved.length - inputs.length;
  return { ...model, inputs, kept: source.kept?.map((state) => ({ ...state, input: state.input - pinned })) };
}
