// Lets a script import the source as it is: node --import ./scripts/typescript.mjs SCRIPT
// Node strips types by itself from version 22.18 on, and the oldest Node that we support is 20.
import { readFileSync } from 'node:fs';
import { register } from 'node:module';
import { fileURLToPath } from 'node:url';

// Node loads hooks on a thread of their own. The query tells that copy of this file from the first.
if (!process.features.typescript && !import.meta.url.endsWith('?hooks')) {
  process.setSourceMapsEnabled(true);
  register(`${import.meta.url}?hooks`);
}

export async function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url, context);
  const { transformSync } = await import('rolldown/utils');
  const path = fileURLToPath(url);
  const { code, map, errors } = transformSync(path, readFileSync(path, 'utf8'), { tsconfig: false, sourcemap: true });
  if (errors.length > 0) throw new SyntaxError(errors[0].message);
  const inlined = Buffer.from(JSON.stringify({ ...map, sourcesContent: undefined })).toString('base64');
  const source = `${code}//# sourceMappingURL=data:application/json;base64,${inlined}`;
  return { format: 'module', source, shortCircuit: true };
}
