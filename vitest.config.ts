import { defineConfig } from 'vitest/config';

/** These replace a module, which they cannot do once another file has loaded it. */
const MOCKING = ['test/analysis/verify.test.ts'];

export default defineConfig({
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    projects: [
      {
        extends: true,
        // Tests share no state, so one module graph can serve every file.
        test: {
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: ['test/browser/**', ...MOCKING],
          isolate: false,
        },
      },
      { extends: true, test: { name: 'isolated', include: MOCKING } },
    ],
  },
});
