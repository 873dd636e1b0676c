// The licences of the packages that a bundle holds.
import { existsSync, readFileSync } from 'node:fs';

/** For a bundle that has the notices in a file beside it. */
export const BANNER = '/*! unspool. NOTICES.txt has its licence, and those of the libraries that it holds. */';

const read = (path) => readFileSync(path, 'utf8');

/** A package's licence file, or else the notices at the heads of those of its modules that were bundled. */
function noticeOf(folder, modules) {
  const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
  const heads = modules.map((path) => /^(\/\/.*\n)*/.exec(read(path))[0].replace(/^\/\/ ?/gm, ''));
  const texts = existsSync(`${folder}/LICENSE`) ? [read(`${folder}/LICENSE`)] : [...new Set(heads)].filter(Boolean);
  if (texts.length === 0) throw new Error(`${name} is bundled, and its licence was not found`);
  if (license.includes('Apache-2.0')) texts.push(read('scripts/licenses/Apache-2.0.txt'));
  return `${name} ${version}: ${license}\n\n${texts.join('\n')}`;
}

export function noticesFor(chunks) {
  const packages = new Map();
  for (const path of chunks.flatMap(({ moduleIds = [] }) => moduleIds)) {
    const [folder] = /^.*node_modules[/\\](@[^/\\]+[/\\])?[^/\\]+/.exec(path) ?? [];
    if (folder) packages.set(folder, [...(packages.get(folder) ?? []), path]);
  }
  const notices = [...packages].map(([folder, modules]) => noticeOf(folder, modules));
  return [`unspool\n\n${read('LICENSE')}`, ...notices].join(`\n${'='.repeat(80)}\n\n`);
}
