// TypeScript 5 has no types for WebGPU, and the package's own must compile there. These merge with the real ones.
declare global {
  interface GPU {}
  interface GPUBuffer {}
  interface GPUDevice {}
}

export {};
