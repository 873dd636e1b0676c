/** onnxruntime's settings. Any may be set, and those with a comment have an effect. */
export interface Env {
  /** Warnings go to the console unless this is 'error' or 'fatal'. */
  logLevel?: 'verbose' | 'info' | 'warning' | 'error' | 'fatal';
  readonly versions: Readonly<Record<string, string | undefined>>;
  readonly wasm: {
    /** Unless it is set, a large model gets several, and a small one gets one. */
    numThreads?: number;
    /** 'fixed' does without relaxed SIMD, whose last bits differ between processors. */
    simd?: boolean | 'fixed' | 'relaxed';
    [setting: string]: unknown;
  };
  /** unspool's own. */
  readonly cache: {
    /** The most that compiled models may take up. With 0, none is kept or looked for. */
    maxBytes: number;
  };
  readonly webgl: Record<string, unknown>;
  readonly webgpu: {
    /** The one that sessions run on. Unless it is set, the first of them requests it. */
    device?: GPUDevice;
    [setting: string]: unknown;
  };
  [setting: string]: unknown;
}

/** The release of onnxruntime whose interface this is. */
const VERSION = '1.31.1';

export const envFor = (platform: 'node' | 'web'): Env => ({
  logLevel: 'warning',
  versions: { common: VERSION, [platform]: VERSION },
  // A package that finds no `wasmPaths` downloads onnxruntime's own files.
  wasm: { wasmPaths: {} },
  cache: { maxBytes: 2 ** 32 },
  webgl: {},
  webgpu: {},
});

export const listSupportedBackends = (): { name: string; bundled: boolean }[] =>
  ['cpu', 'webgpu'].map((name) => ({ name, bundled: true }));
