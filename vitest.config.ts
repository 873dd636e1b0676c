import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/browser/**'],
    // Tests share no state, so one module graph can serve every file.
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
