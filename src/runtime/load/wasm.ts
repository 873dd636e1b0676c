// Starting a WebAssembly module. It is linked to a memory, its weights are written there, and it is instantiated.
import type { Engine } from '../instance.ts';
import { bytesIn, type FileSource, fetchFile, type OwnFile } from './files.ts';

export type Binary = Uint8Array<ArrayBuffer>;

/** All that comes before and after instantiating, which a caller does in its own way. */
export interface Linked {
  /** The weights belong at its start. */
  readonly segment: Uint8Array;
  readonly env: WebAssembly.ModuleImports;
  /** A binary as this memory needs it. */
  suited(binary: Binary): Binary;
  start(instance: WebAssembly.Instance, module: WebAssembly.Module): Engine;
}

/** Whether the engine takes a function that holds `f32x4.relaxed_madd`. */
export const hasRelaxedSimd = (): boolean =>
  WebAssembly.validate(
    Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 10, 9, 1, 7, 0, 0, 253, 133, 2, 26, 11),
  );

/** One of a module's binaries: what the caller gave for it, and where it lies otherwise. */
type Candidate = readonly [file: OwnFile, given: FileSource | undefined, beside: URL];

/** Only one is fetched. A caller who names the plain one alone, or who has deployed no other, gets that. */
export function fetchEither(plain: Candidate, [file, given, beside]: Candidate): Promise<Uint8Array> {
  const fetchPlain = () => fetchFile(plain[0], plain[1] ?? plain[2]);
  if (!hasRelaxedSimd() || (plain[1] && !given)) return fetchPlain();
  return given ? fetchFile(file, given) : fetchFile(file, beside).catch(fetchPlain);
}

export function eitherIn(files: Readonly<Record<string, FileSource>>, plain: OwnFile, relaxed: OwnFile): Uint8Array {
  const file = files[relaxed[0]] && hasRelaxedSimd() ? relaxed : plain;
  return bytesIn(file, files[file[0]]);
}

export function linkAlone(initial: number): Linked {
  const memory = new WebAssembly.Memory({ initial });
  return {
    segment: new Uint8Array(memory.buffer),
    env: { memory },
    suited: (binary) => binary,
    start: (instance) => instance.exports as unknown as Engine,
  };
}

/** The code is compiled while the weights arrive. */
export async function instantiate(
  { segment, env, suited, start }: Linked,
  binary: Binary | Promise<Binary>,
  writeWeights: (segment: Uint8Array) => unknown,
): Promise<Engine> {
  const compiling = Promise.resolve(binary).then((bytes) => WebAssembly.instantiate(suited(bytes), { env }));
  const [{ instance, module }] = await Promise.all([compiling, Promise.resolve(segment).then(writeWeights)]);
  const engine = start(instance, module);
  await engine.ready;
  return engine;
}

export function instantiateSync(
  { segment, env, suited, start }: Linked,
  binary: Binary,
  writeWeights: (segment: Uint8Array) => void,
): Engine {
  const module = new WebAssembly.Module(suited(binary));
  writeWeights(segment);
  return start(new WebAssembly.Instance(module, { env }), module);
}
