// How a command writes: never over a file that it read, and with nothing left behind by Ctrl-C.
import { statSync } from 'node:fs';
import { fail } from '../base/errors.ts';
import { tidyOnInterrupt } from '../node/interrupts.ts';
import { onFile } from '../node/io-error.ts';
import { type Files, writeFilesUnless } from '../node/write.ts';

/** Other programs, and people, take these for a promise of the format. */
const KNOWN_ENDINGS =
  /\.(onnx|ort|tflite|keras|h5|hdf5|pt2?|pth|safetensors|np[yz]|pkl|pickle|mat|parquet|raw|[ct]sv|txt|jsonl?|ya?ml|xml|xlsx|wav|mp3|flac|ogg|opus|m4a|aiff?|gif|bmp|webp|tiff?|png|jpe?g|pdf|svg|html?|dot|gz|tar|m?js|wasm)$/i;

/** The ending of an output's name, among the `formats` that the command writes. One that means nothing gets the first. */
export function formatNamedBy<Format extends string>(path: string, formats: readonly Format[]): Format {
  const ending = KNOWN_ENDINGS.exec(path)?.[1].toLowerCase().replace(/^htm$/, 'html') ?? formats[0];
  const hint = `Give a name that ends in ${formats
    .map((format) => `.${format}`)
    .join(', ')
    .replace(/, (?!.*,)/, ' or ')}.`;
  return (
    formats.find((format) => format === ending) ??
    fail('usage', `this command writes no .${ending} file`, { file: path, hint })
  );
}

/** The same for every link to a file, and every spelling of its path. */
function identityOf(path: string, verb: 'read' | 'write'): string | undefined {
  const stats = onFile(path, verb, () => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats?.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
}

/** The files that one command reads and writes. */
export class CommandFiles {
  readonly #inputs = new Set<string>();

  readonly noteInput = (path: string): void => {
    this.#inputs.add(path);
  };

  async write(files: Files, obsolete: readonly string[] = []): Promise<void> {
    const inputs = new Set([...this.#inputs].flatMap((path) => identityOf(path, 'read') ?? []));
    const file = [...files.keys()].find((path) => inputs.has(identityOf(path, 'write') ?? ''));
    if (file) fail('usage', 'the output would replace one of the inputs', { file, hint: 'Give another path with -o.' });
    await tidyOnInterrupt((signal) => writeFilesUnless(signal, files, obsolete));
  }
}
