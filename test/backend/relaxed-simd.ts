/** Node has relaxed SIMD by default from version 21 on. */
export const RELAXED_SIMD_FLAGS = process.version.startsWith('v20') ? ['--experimental-wasm-relaxed-simd'] : [];
