// Starting a WebAssembly module. It is linked to a memory, its weights are written there, and it is instantiated.
import { fail } from '../../base/errors.ts';
import type { Engine, RuntimeCallback } from '../instance.ts';
import { bytesIn, type FileSource, fetchFile, isPlace, type OwnFile } from './files.ts';

export type Binary = Uint8Array<ArrayBuffer>;

/** All that comes before and after instantiating, which a caller does in its own way. */
export interface Linked {
  /** The weights belong at its start. */
  readonly segment: Uint8Array;
  readonly env: WebAssembly.ModuleImports;
  /** A binary as this memory needs it. */
  suited(code: Code): Code;
  start(instance: WebAssembly.Instance, module: WebAssembly.Module): Engine;
}

/** Whether the engine takes a function that holds `f32x4.relaxed_madd`. */
export const hasRelaxedSimd = (): boolean =>
  WebAssembly.validate(
    Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 10, 9, 1, 7, 0, 0, 253, 133, 2, 26, 11),
  );

/** A host that forbids compiling at run time, as workerd does, gives the binary as a module. */
export type Code = Binary | WebAssembly.Module;
type Beside = (name: string) => FileSource;
type Files = Readonly<Record<string, FileSource | WebAssembly.Module | undefined>>;

/** What the caller gave for a binary, if it is the module's own. The stamp is its last custom section. */
export function binaryIn(files: Files, file: OwnFile): Code {
  const [name, , stamp] = file;
  const given = files[name];
  if (!(given instanceof WebAssembly.Module)) return bytesIn(file, given) as Binary;
  const found = new Uint8Array(WebAssembly.Module.customSections(given, '')[0]);
  return found.join() === stamp ? given : fail('io', `${name} is another module's`);
}

export async function fetchBinary(files: Files, file: OwnFile, beside: Beside): Promise<Code> {
  const source = (files[file[0]] ?? beside(file[0])) as FileSource;
  return isPlace(source) ? fetchFile(file, source) : binaryIn(files, file);
}

/** Only one is fetched. A caller who names the plain one alone, or who has deployed no other, gets that. */
export function fetchEither(files: Files, [, plain, relaxed]: readonly OwnFile[], beside: Beside): Promise<Code> {
  const fetchPlain = () => fetchBinary(files, plain, beside);
  if (!hasRelaxedSimd() || (files[plain[0]] && !files[relaxed[0]])) return fetchPlain();
  const fetching = fetchBinary(files, relaxed, beside);
  return files[relaxed[0]] ? fetching : fetching.catch(fetchPlain);
}

export const eitherIn = (files: Files, [, plain, relaxed]: readonly OwnFile[]): Code =>
  binaryIn(files, files[relaxed[0]] && hasRelaxedSimd() ? relaxed : plain);

export function linkAlone(initial: number): Linked {
  const memory = new WebAssembly.Memory({ initial });
  return {
    segment: new Uint8Array(memory.buffer),
    env: { memory },
    suited: (code) => code,
    start: (instance) => instance.exports as unknown as Engine,
  };
}

/** For code that calls the runtime. Its import is the callback of the run in hand. */
export function linkCallback(linked: Linked): Linked {
  let callback: RuntimeCallback;
  linked.env.runtime = (...words: Parameters<RuntimeCallback>) => callback(...words);
  return {
    ...linked,
    start(instance, module) {
      const engine = linked.start(instance, module);
      const run = (given: RuntimeCallback) => {
        callback = given;
        return engine.run();
      };
      return Object.create(engine, { run: { value: run } });
    },
  };
}

/** The code is compiled while the weights arrive. */
export async function instantiate(
  { segment, env, suited, start }: Linked,
  code: Code | Promise<Code>,
  writeWeights: (segment: Uint8Array) => unknown,
): Promise<Engine> {
  const compiling = Promise.resolve(code)
    .then(suited)
    .then((given) => (given instanceof WebAssembly.Module ? given : WebAssembly.compile(given)));
  const [module] = await Promise.all([compiling, Promise.resolve(segment).then(writeWeights)]);
  const engine = start(await WebAssembly.instantiate(module, { env }), module);
  await engine.ready;
  return engine;
}

export function instantiateSync(
  { segment, env, suited, start }: Linked,
  code: Code,
  writeWeights: (segment: Uint8Array) => void,
): Engine {
  const given = suited(code);
  const module = given instanceof WebAssembly.Module ? given : new WebAssembly.Module(given);
  writeWeights(segment);
  return start(new WebAssembly.Instance(module, { env }), module);
}
