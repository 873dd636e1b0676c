// Node has no WebGPU of its own. npm's `webgpu` is an optional peer.
import { fail, isError } from '../base/errors.ts';
import { NO_ADAPTER, requestDevice } from '../runtime/webgpu/device.ts';

const PACKAGE = 'webgpu';

/** Dawn lets go of its devices with the object that made them, so that is kept too. */
let shared: Promise<{ readonly gpu: GPU; readonly device: GPUDevice }> | undefined;

async function open() {
  const missing = (cause: unknown) =>
    fail('unsupported', `WebGPU in Node needs the package '${PACKAGE}', which cannot be loaded`, {
      hint: `Install it beside unspool: npm install ${PACKAGE}`,
      cause,
    });
  const gpu: GPU = globalThis.navigator?.gpu ?? (await import(PACKAGE).catch(missing)).create([]);
  try {
    const device = await requestDevice(gpu);
    device.lost.then(() => {
      shared = undefined;
    });
    return { gpu, device };
  } catch (error) {
    if (!isError(error, 'unsupported')) throw error;
    return fail('unsupported', NO_ADAPTER, {
      hint: "Install your GPU's driver. On Linux that is its Vulkan driver, and libvulkan1.",
    });
  }
}

/** One for all the models of a process. */
export async function sharedDevice(): Promise<GPUDevice> {
  shared ??= open();
  return (await shared).device;
}
