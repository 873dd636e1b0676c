// The parts that model.mjs may call. scripts/runtime-text.mjs bundles them, and a module holds those that it uses.

// The shortest names go to what comes first, so these come last.
export * from '../base/strings/functions.ts';
export { disposable } from './disposable.ts';
export { UnspoolError } from './errors.ts';
export { Instance } from './instance.ts';
export { loadAddon, loadAddonSync } from './load/addon.ts';
export { bytesIn, fromBase64, streamInto, unstamped } from './load/files.ts';
export { placeFromBun, placeFromUrl } from './load/places.ts';
export {
  binaryIn,
  eitherIn,
  fetchBinary,
  fetchEither,
  hasRelaxedSimd,
  instantiate,
  instantiateSync,
  linkAlone,
  linkCallback,
} from './load/wasm.ts';
export { bfloat16, expand, float16, int8, palette, plain } from './load/weights.ts';
export { linkThreads } from './load/workers.ts';
export { withOpenRanks } from './open-ranks.ts';
export { runnerOf } from './runner.ts';
export { liveSound } from './sound/live.ts';
export { cachingRunner, withCaches } from './state/caching.ts';
export { withCopiedState } from './state/copied.ts';
export { keepState } from './state/kept.ts';
export { withResidentState } from './state/resident.ts';
export { joined, latest, stacked, summed } from './stream/collectors.ts';
export { withStreams } from './stream/stream.ts';
export { withStrings } from './strings.ts';
export { requestDevice } from './webgpu/device.ts';
export { gpuRunner, startPlan } from './webgpu/model.ts';
export { keepStateOnDevice } from './webgpu/state.ts';
export { withGpuStreams } from './webgpu/stream.ts';
