// Turns what a caller hands to `load` into files. Paths are the business of the Node entry point.
import { type ByteSource, bytesOf, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { containedPath, type ModelFiles, memoryFolder } from '../../base/files.ts';
import type { FetchOptions } from './downloads.ts';
import { openUrl } from './urls.ts';

type Bytes = ArrayBuffer | ArrayBufferView | Blob;

/** A URL, or `hf:OWNER/NAME/PATH`; the bytes of one file; `File` objects, as from a drop or a picker; or bytes by relative path. */
export type ModelSource = string | URL | Bytes | Iterable<File> | Readonly<Record<string, Bytes>>;

/** How to reach the Hugging Face Hub. In Node, the defaults are those of the Hub's own tools. */
export interface HubOptions {
  /** For a private or gated model. Only the endpoint sees it. */
  readonly token?: string;
  /** The URL of a mirror. */
  readonly endpoint?: string;
}

export interface OpenOptions extends FetchOptions {
  readonly hub?: HubOptions;
}

export type Opener = (source: ModelSource, options?: OpenOptions) => Promise<ModelFiles>;

export const isOnHub = (source: ModelSource): boolean =>
  (typeof source === 'string' || source instanceof URL) && /^\s*hf:/i.test(String(source));

const isBytes = (source: unknown): source is Bytes =>
  source instanceof ArrayBuffer || ArrayBuffer.isView(source) || source instanceof Blob;

async function toByteSource(bytes: Bytes): Promise<ByteSource> {
  if (ArrayBuffer.isView(bytes)) return sourceOf(bytesOf(bytes));
  return sourceOf(new Uint8Array(bytes instanceof Blob ? await bytes.arrayBuffer() : bytes));
}

async function fromEntries(given: readonly (readonly [path: string, bytes: Bytes])[]): Promise<ModelFiles> {
  if (given.length === 0) fail('usage', 'no file was given');
  // A dropped folder puts its own name before every path.
  const [top] = given[0][0].split('/');
  const nested = given.every(([path]) => path.startsWith(`${top}/`));
  const files = new Map<string, ByteSource>();
  for (const [path, bytes] of given)
    files.set(containedPath(nested ? path.slice(top.length + 1) : path), await toByteSource(bytes));
  const folder = memoryFolder(files);
  const [[name, file]] = files;
  return files.size === 1 && !nested
    ? { label: name, folder, name, file }
    : { label: nested ? top : 'the files given', folder };
}

export async function openSource(source: ModelSource, options: FetchOptions = {}): Promise<ModelFiles> {
  if (typeof source === 'string' || source instanceof URL) {
    const base = globalThis.location?.href;
    return URL.canParse(source, base)
      ? openUrl(new URL(source, base), options)
      : fail('usage', 'the model is given as text, which is not a valid URL');
  }
  if (isBytes(source)) return fromEntries([[source instanceof File ? source.name : 'model', source]]);
  if (typeof source !== 'object' || source === null) fail('usage', 'a model is given as a path, a URL, bytes or files');
  if (Symbol.iterator in source)
    return fromEntries([...source].map((file) => [file.webkitRelativePath || file.name, file]));
  return fromEntries(Object.entries(source));
}
