import { describe } from 'vitest';
import { isInstalled } from '../../support/c-driver.mjs';

export const hasCompiler = process.platform !== 'win32' && isInstalled('cc');

export function describeWithCompiler(title, tests) {
  if (!hasCompiler) console.warn(`SKIPPED: ${title}, since there is no C compiler`);
  describe.skipIf(!hasCompiler)(title, tests);
}
