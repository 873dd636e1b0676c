// Builds and runs an app with each bundler and on each host, from the packed package. It installs them all.
//
//   npm run check:apps [-- vite webpack rollup esbuild next deno bun workerd]
import { install, pack } from '../installed.mjs';
import { BUNDLERS } from './bundlers.mjs';
import { HOSTS } from './hosts.mjs';

const CHECKS = { ...BUNDLERS, ...HOSTS };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS);
const project = install('apps', pack(), ...names.flatMap((name) => CHECKS[name].packages));

for (const name of names) {
  await CHECKS[name].check(project);
  console.log(`  an app works with ${name}`);
}
