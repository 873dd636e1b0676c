// `verify` takes a model that was loaded, or a module that was compiled.

import { type Verification, verify } from '../analysis/verify/index.ts';
import { compareModels, compareWithModule, type Module, verifyModule } from '../analysis/verify/pairs.ts';
import { type LoadedModel, modelIn } from './handles.ts';

export type Verifiable = LoadedModel | Module;
type Options = Parameters<typeof verify>[1];

const isModule = (given: Verifiable): given is Module =>
  typeof (given as Partial<Module> | undefined)?.run === 'function';

export const verifyEither = async (model: Verifiable, options: Options = {}): Promise<Verification> =>
  isModule(model) ? verifyModule(model, undefined, options) : verify(modelIn(model), options);

export async function compareEither(
  first: Verifiable,
  second: Verifiable,
  options: Options = {},
): Promise<Verification> {
  if (isModule(first))
    return isModule(second) ? verifyModule(first, second, options) : compareWithModule(modelIn(second), first, options);
  const model = modelIn(first);
  return isModule(second) ? compareWithModule(model, second, options) : compareModels(model, modelIn(second), options);
}
