// The execution provider 'webgpu'.
import { fail, isError } from '../base/errors.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type { Manifest } from '../runtime/manifest.ts';
import { gpuRunner, startPlan } from '../runtime/webgpu/model.ts';
import type { Plan } from '../runtime/webgpu/plan.ts';
import type { Executable, WeightFiller } from './compiler/interface.ts';
import type { Platform } from './platform.ts';

type Location = 'cpu' | 'cpu-pinned' | 'gpu-buffer';

export interface ProviderOptions {
  /** Where 'webgpu' comes before 'wasm' and 'cpu', the model runs on a GPU. The processor stands in only if it is listed. */
  readonly executionProviders?: readonly (string | { readonly name: string })[];
  /** For all the outputs, or for some by name. On a GPU, 'gpu-buffer' leaves them there. */
  readonly preferredOutputLocation?: Location | Readonly<Record<string, Location>>;
}

export interface GpuProvider {
  /** Whether a model that cannot run on the GPU may run on the processor. */
  readonly mayFallBack: boolean;
  start(manifest: Manifest, plan: Plan, fill: WeightFiller): Promise<Executable>;
}

const PROCESSORS = ['wasm', 'cpu'];

async function start(
  device: GPUDevice,
  options: ProviderOptions,
  ...[manifest, plan, fill]: Parameters<GpuProvider['start']>
) {
  const { preferredOutputLocation: wanted = 'cpu' } = options;
  const started = await startPlan(manifest, plan, device, fill);
  const runner = gpuRunner(started);
  const keepOnDevice = runner.outputs
    .map(({ name }) => name)
    .filter((name) => (typeof wanted === 'string' ? wanted : wanted[name]) === 'gpu-buffer');

  async function run(feeds: Feeds): Promise<Results> {
    const results = await runner.run(feeds, { keepOnDevice });
    for (const port of manifest.outputs.filter(({ name }) => keepOnDevice.includes(name))) {
      const tensor = results[port.name];
      Object.assign(tensor, {
        download: async () => (await started.inTurn(() => started.download(port, tensor))).data,
      });
    }
    return results;
  }
  return { outputs: runner.outputs, run, dispose: runner.dispose };
}

/** Gives nothing where the options ask for the processor, or allow it and there is no GPU. */
export async function gpuProviderFor(
  { env, host }: Platform,
  options: ProviderOptions,
): Promise<GpuProvider | undefined> {
  const names = (options.executionProviders ?? []).map((each) => (typeof each === 'string' ? each : each.name));
  if (names.find((name) => name === 'webgpu' || PROCESSORS.includes(name)) !== 'webgpu') return undefined;
  const mayFallBack = names.some((name) => PROCESSORS.includes(name));
  try {
    // Sessions that are created at once all take the device that comes first.
    const requested = env.webgpu.device ?? (await host.requestDevice());
    env.webgpu.device ??= requested;
  } catch (error) {
    if (!isError(error, 'unsupported')) throw error;
    return mayFallBack
      ? undefined
      : fail('unsupported', error.reason, {
          hint: [error.hint ?? [], "List 'wasm' after 'webgpu' to fall back on the processor."].flat(),
        });
  }
  const { device } = env.webgpu;
  device.lost.then(() => {
    if (env.webgpu.device === device) env.webgpu.device = undefined;
  });
  return { mayFallBack, start: (...code) => start(device, options, ...code) };
}
