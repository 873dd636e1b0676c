import type { Runner } from './runner.ts';

/** For `using`. Where the engine has no symbol for it, TypeScript and Babel look for this one. */
export const disposable = <Model extends Pick<Runner, 'dispose'>>(model: Model): Model & Disposable =>
  ({
    ...model,
    [(Symbol.dispose ?? Symbol.for('Symbol.dispose')) as typeof Symbol.dispose]: model.dispose,
  }) as Model & Disposable;
