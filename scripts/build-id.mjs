// `#build-id`: a digest of the source, so that `unspool/ort` never uses what another build of it compiled, though the
// two have one version. The package's bundles hold the result, through `inlineBuildId`.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const sources = readdirSync(join(root, 'src'), { recursive: true }).filter((path) => path.endsWith('.ts'));
const hash = createHash('sha256').update(readFileSync(join(root, 'package.json')));
for (const path of sources.sort()) hash.update(readFileSync(join(root, 'src', path)));

export const BUILD_ID = hash.digest('hex');

/** A plugin for rolldown. */
export const inlineBuildId = {
  name: 'inline-build-id',
  load: (id) => (id === fileURLToPath(import.meta.url) ? `export const BUILD_ID = '${BUILD_ID}';` : null),
};
