/** How many threads can run at once here. */
export const hostCores = (): number =>
  globalThis.process?.versions?.node
    ? globalThis.process.getBuiltinModule('node:os').availableParallelism()
    : (globalThis.navigator?.hardwareConcurrency ?? 1);
