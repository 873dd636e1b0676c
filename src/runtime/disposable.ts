/** For `using`. Where the engine has no symbol for it, TypeScript and Babel look for this one. */
export const disposable = <Model extends { dispose(): void }>(model: Model): Model => ({
  ...model,
  [Symbol.dispose ?? Symbol.for('Symbol.dispose')]: model.dispose,
});
