// The classes and functions of a TorchScript archive. `__torch__.a.b.C` is defined in `code/__torch__/a/b.py`.
import { getOrInsert } from '../../../base/arrays.ts';
import { type ByteSource, decodeText, readAll } from '../../../base/bytes.ts';
import type { Folder } from '../../../base/files.ts';
import { checkCount } from '../../../base/limits.ts';
import {
  type Block,
  type ClassDefinition,
  type Expression,
  type FunctionDefinition,
  parseModule,
} from '../../../codec/torch/python.ts';

type Definition = ClassDefinition | FunctionDefinition;

const definitionsIn = (block: Block): Map<string, Definition> =>
  new Map(
    block.flatMap((statement) =>
      statement.kind === 'class' || statement.kind === 'def' ? [[statement.name, statement]] : [],
    ),
  );

async function addSources(archive: Folder, folder: string, sources: Map<string, ByteSource>, depth = 0): Promise<void> {
  checkCount('nesting', depth, "the archive's code is nested");
  for (const name of await archive.list(folder)) {
    const path = `${folder}/${name}`;
    if (!name.includes('.')) await addSources(archive, path, sources, depth + 1);
    const file = name.endsWith('.py') && (await archive.open(path));
    if (file) sources.set(path, file);
  }
}

/** A file is parsed when something in it is first needed. */
export class Library {
  readonly #sources: ReadonlyMap<string, ByteSource>;
  readonly #files = new Map<string, Map<string, Definition>>();

  private constructor(sources: ReadonlyMap<string, ByteSource>) {
    this.#sources = sources;
  }

  static async open(archive: Folder): Promise<Library> {
    const sources = new Map<string, ByteSource>();
    await addSources(archive, 'code', sources);
    return new Library(sources);
  }

  get isEmpty(): boolean {
    return this.#sources.size === 0;
  }

  find(qualified: string): Definition | undefined {
    const parts = qualified.split('.');
    const path = `code/${parts.slice(0, -1).join('/')}.py`;
    const source = this.#sources.get(path);
    const parsed = (file: ByteSource) => definitionsIn(parseModule(decodeText(readAll(file)), `'${path}'`));
    return source && getOrInsert(this.#files, path, () => parsed(source)).get(parts[parts.length - 1]);
  }

  methodsOf(className: string): FunctionDefinition[] {
    return this.#bodyOf(className).filter((statement) => statement.kind === 'def');
  }

  method(className: string, name: string): FunctionDefinition | undefined {
    return this.methodsOf(className).find((method) => method.name === name);
  }

  /** What the body of a class assigns to a name: a constant, or a member of an enumeration. */
  member(className: string, name: string): Expression | undefined {
    const assignments = this.#bodyOf(className).filter((statement) => statement.kind === 'assign');
    return assignments.find(({ target }) => target.kind === 'name' && target.name === name)?.value;
  }

  #bodyOf(className: string): Block {
    const found = this.find(className);
    return found?.kind === 'class' ? found.body : [];
  }
}
