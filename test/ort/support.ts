import { beforeEach, onTestFinished, vi } from 'vitest';
import { randomTensor } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';

/** Gives each test a cache of its own, which starts empty. */
export function useScratchCache() {
  beforeEach(() => {
    vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
    onTestFinished(() => vi.unstubAllEnvs());
  });
}

export const floats = (...dims) => ['float32', randomTensor('float32', dims).data, dims];
export const integers = (...values) => ['int64', values];

/** `feeds` holds the arguments of each tensor. */
export const tensors = (ort, feeds) =>
  Object.fromEntries(Object.entries(feeds).map(([name, args]) => [name, new ort.Tensor(...args)]));
