/** onnxruntime's settings. Any may be set, and those with a comment have an effect. */
export interface Env {
  /** Warnings go to the console unless this is 'error' or 'fatal'. */
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  readonly versions: Readonly<Record<string, string | undefined>>;
  readonly wasm: {
    /** One, unless it is set. */
    numThreads?: number;
    /** 'relaxed' fuses multiplications and additions, in engines that can. */
    simd?: boolean | 'fixed' | 'relaxed';
    [setting: string]: unknown;
  };
  readonly webgl: Record<string, unknown>;
  readonly webgpu: Record<string, unknown>;
  [setting: string]: unknown;
}

/** The release of onnxruntime whose interface this is. */
const VERSION = '1.31.1';

export const envFor = (platform: 'node' | 'web'): Env => ({
  logLevel: 'warning',
  versions: { common: VERSION, [platform]: VERSION },
  wasm: {},
  webgl: {},
  webgpu: {},
});

export const listSupportedBackends = (): { name: string; bundled: boolean }[] => [{ name: 'cpu', bundled: true }];
