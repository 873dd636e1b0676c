// What fetching a model's files takes, wherever they come from.
import { type ByteSource, concatBytes, sourceOf } from '../../base/bytes.ts';
import { checkAborted, fail } from '../../base/errors.ts';
import type { CallOptions } from '../options.ts';

/** A copy of a remote file, as it was at one `version`, such as an ETag. */
export interface Copy {
  readonly version: string;
  open(): ByteSource;
}

/** Copies by the address of their files. An address may hold a secret, so a cache keeps only a digest of it. */
export interface DownloadCache {
  find(address: string): Copy | undefined;
  store(address: string, version: string, pieces: AsyncIterable<Uint8Array>): Promise<ByteSource>;
}

export interface FetchOptions extends Pick<CallOptions, 'signal' | 'onProgress'> {
  readonly cache?: DownloadCache;
}

/** A file that a server has begun to send. */
export interface Download {
  /** How messages name it. */
  readonly label: string;
  readonly address: string;
  /** Without one, nothing could tell later that a copy is still good. */
  readonly version?: string;
  readonly size?: number;
  readonly body: ReadableStream<Uint8Array> | null;
}

/** A version has to fit in the name of a file. */
const LONGEST_VERSION = 90;

export const cannotFetch = (label: string, why: string, hint?: string): never =>
  fail('io', `cannot fetch ${label}: ${why}`, { hint });

/** For a request that fails. Its error is not kept as the cause, since it may quote a URL or a header. */
export const lost =
  (label: string, signal: AbortSignal | undefined) =>
  (error?: { cause?: { code?: string } }): never => {
    checkAborted(signal);
    return cannotFetch(label, error?.cause?.code ?? 'the request failed');
  };

async function* piecesOf({ label, size: total, body }: Download, { signal, onProgress }: FetchOptions) {
  const reader = body?.getReader();
  let done = 0;
  try {
    while (reader) {
      onProgress?.({ stage: 'downloading', file: label, done, total });
      const { value } = await reader.read().catch(lost(label, signal));
      if (!value) break;
      done += value.length;
      yield value;
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
  if (total !== undefined && done !== total) cannotFetch(label, `${done} bytes came, in place of ${total}`);
}

/** Reads a download to its end: into the cache where it can be kept, and otherwise into memory. */
export async function receive(download: Download, options: FetchOptions): Promise<ByteSource> {
  const { address, version } = download;
  const pieces = piecesOf(download, options);
  if (options.cache && version && version.length <= LONGEST_VERSION)
    return options.cache.store(address, version, pieces);
  const held: Uint8Array[] = [];
  for await (const piece of pieces) held.push(piece);
  return sourceOf(concatBytes(held));
}
