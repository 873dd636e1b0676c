import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Tests share no state, so one module graph can serve every file.
  test: { include: ['test/**/*.test.ts'], isolate: false, testTimeout: 120_000, hookTimeout: 120_000 },
});
