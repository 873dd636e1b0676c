// The user's module of custom layers and operators. It is the only code that a command runs besides our own.
import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { fail } from '../base/errors.ts';
import { onFile } from '../node/io-error.ts';
import type { LoadOptions } from '../pipelines/load.ts';
import type { CommandFiles } from './outputs.ts';

const FORM = 'It takes the form: export default { Name: { build: ({ inputs: [x], op }) => … } };';

export async function importLayers(
  file: string | undefined,
  files: CommandFiles,
): Promise<Pick<LoadOptions, 'layers' | 'operators'>> {
  if (file === undefined) return {};
  onFile(file, 'read', () => statSync(file));
  files.noteInput(file);
  const { default: layers, operators } = await import(pathToFileURL(file).href).catch((cause: unknown) =>
    fail('usage', `the module cannot be loaded: ${cause}`, { file, cause }),
  );
  const entries = [layers, operators].flatMap((table) => Object.entries<{ build?: unknown } | null>(table ?? {}));
  if (entries.length === 0) fail('usage', 'the module exports no layers and no `operators`', { file, hint: FORM });
  for (const [name, entry] of entries)
    if (typeof entry?.build !== 'function') fail('usage', `'${name}' has no function \`build\``, { file, hint: FORM });
  return { layers, operators };
}
