// TypeScript resolves no path with a query, so a model's types are declared for every path that ends in its name.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { quote } from '../backend/module/quote.ts';
import { getOrInsert } from '../base/arrays.ts';
import { oneLine } from '../base/text.ts';
import { writeFiles } from '../node/write.ts';

export class Declarations {
  readonly #folder: string;
  /** The paths of the models that have each name. */
  readonly #namesakes = new Map<string, Set<string>>();

  constructor(root: string, folder = existsSync(join(root, 'src')) ? 'src' : '.') {
    this.#folder = resolve(root, folder);
  }

  /** `types` is the text of model.d.mts. It gives a warning where the model can have none. */
  write(path: string, types: string): string | undefined {
    const name = basename(path);
    const file = join(this.#folder, `${name}.unspool.d.ts`);
    if (getOrInsert(this.#namesakes, name, () => new Set()).add(path).size > 1) {
      rmSync(file, { force: true });
      return oneLine(`several models are named '${name}', so none of them gets types. Give each a name of its own.`);
    }
    const [, head, body] = /^((?:\/\/.*\n)*)([\s\S]*)/.exec(types) ?? [];
    const text = `${head}declare module ${quote(`*/${name}?unspool`)} {\n${body.trim().replace(/^(?=.)/gm, '  ')}\n}\n`;
    // Writing it anew would wake whatever watches the folder.
    if (!existsSync(file) || readFileSync(file, 'utf8') !== text) writeFiles(new Map([[file, text]]));
    return undefined;
  }
}
