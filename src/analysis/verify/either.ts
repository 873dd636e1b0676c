// `verify` takes a model that was loaded, or a module that was compiled.
import type { Model } from '../../ir/model.ts';
import { type Verification, verify } from './index.ts';
import { compareModels, compareWithModule, type Module, verifyModule } from './pairs.ts';

type Options = Parameters<typeof verify>[1];

export const isModule = (given: object): given is Module =>
  typeof (given as Partial<Module> | undefined)?.run === 'function';

export const verifyEither = (model: Model | Module, options: Options = {}): Promise<Verification> =>
  isModule(model) ? verifyModule(model, undefined, options) : verify(model, options);

export function compareEither(
  first: Model | Module,
  second: Model | Module,
  options: Options = {},
): Promise<Verification> {
  if (isModule(first))
    return isModule(second) ? verifyModule(first, second, options) : compareWithModule(second, first, options);
  return isModule(second) ? compareWithModule(first, second, options) : compareModels(first, second, options);
}
