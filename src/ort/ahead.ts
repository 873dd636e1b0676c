// A session on a module that was compiled ahead. The caller imports it, since no path that we are given is run as code.
import type { Feeds } from '../pipelines/tensors.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import type { Runner } from '../runtime/runner.ts';
import type { Port } from './compiler/interface.ts';
import { General } from './general.ts';
import { declaredShape, signatureOf, withScalars } from './ports.ts';
import type { Session } from './session.ts';

/** A module's own types are narrower than any that we could name. */
interface LoadedModel {
  readonly inputs: readonly PortInfo[];
  readonly outputs: readonly PortInfo[];
  run(inputs: never): object;
  dispose(): void;
}

/** What importing `model.mjs` gives, or what its `load` does. */
export type CompiledAhead = { load(): Promise<LoadedModel> } | LoadedModel;

export const isCompiledAhead = (source: unknown): source is CompiledAhead =>
  typeof source === 'object' && source !== null && ('load' in source || 'run' in source);

const declared = ({ name, type, dims }: PortInfo): Port => ({
  name,
  isTensor: true,
  type,
  shape: declaredShape(dims),
});

export async function partsOfModule(source: CompiledAhead): Promise<ConstructorParameters<typeof Session>> {
  const model = ('load' in source ? await source.load() : source) as Runner;
  const ports = { inputs: model.inputs.map(declared), outputs: model.outputs.map(declared) };
  const signature = signatureOf({ ...ports, initializers: [], paths: [] }, {});
  const only = {
    run: async (feeds: Feeds) => model.run(withScalars(signature.inputs, feeds)),
    dispose: async () => model.dispose(),
  };
  return [signature, new General({ runner: model, scalars: [] }, signature.inputs), only];
}
