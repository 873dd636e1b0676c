// Models at URLs. The credentials, query and fragment of a URL may be secrets, so only requests see them.
import { base64Encode } from '@bufbuild/protobuf/wire';
import { type ByteSource, encodeText } from '../../base/bytes.ts';
import { containedPath, type Folder, type ModelFiles } from '../../base/files.ts';
import { type Copy, cannotFetch, type FetchOptions, lost, receive } from './downloads.ts';

/** How messages and pictures name a URL. */
const labelOf = ({ protocol, host, pathname }: URL): string =>
  protocol === 'data:' ? 'a data URL' : `${protocol}${host && '//'}${host}${pathname}`;

/** `fetch` refuses credentials in a URL, with an error that quotes them. So they go in the header that they stand for. */
function headersFor({ username, password }: URL, held: Copy | undefined): Headers {
  const headers = new Headers();
  const credentials = encodeText(`${decoded(username)}:${decoded(password)}`);
  if (username || password) headers.set('authorization', `Basic ${base64Encode(credentials)}`);
  if (held?.version.endsWith('"')) headers.set('if-none-match', held.version);
  return headers;
}

/** A time of change tells versions apart only once its second is over. */
function versionOf(headers: Headers): string | undefined {
  if (/\bno-store\b/i.test(headers.get('cache-control') ?? '')) return undefined;
  const changed = Date.parse(headers.get('last-modified') ?? '');
  const isSettled = changed < Date.parse(headers.get('date') ?? '');
  return headers.get('etag') ?? (isSettled ? `${changed} ${headers.get('content-length')}` : undefined);
}

/** The length of a body that was compressed on its way is not the file's. A page cannot see whether it was. */
function sizeOf({ headers, type }: Response): number | undefined {
  const isPlain = type !== 'cors' && !headers.has('content-encoding');
  return (isPlain && Number(headers.get('content-length'))) || undefined;
}

/** Browsers and servers take a `%` that starts no escape for itself. */
function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** What a server says of a query that was signed for another file. */
const QUERY_REFUSED = [400, 401, 403];

/** Nothing, where there is no such file. `fallback` is tried where the server refuses the URL. */
async function download(url: URL, options: FetchOptions, fallback?: URL): Promise<ByteSource | undefined> {
  const { signal, cache } = options;
  const label = labelOf(url);
  const { href: address } = Object.assign(new URL(url), { username: '', password: '' });
  const held = cache?.find(address);
  const response = await fetch(address, { signal, headers: headersFor(url, held) }).catch(lost(label, signal));
  const { ok, status, body } = response;
  const version = versionOf(response.headers);
  const isCurrent = held && (status === 304 || (ok && version === held.version));
  if (ok && !isCurrent) return receive({ label, address, version, size: sizeOf(response), body }, options);
  body?.cancel().catch(() => {});
  if (isCurrent) return held.open();
  if (status === 404) return undefined;
  if (fallback && QUERY_REFUSED.includes(status)) return download(fallback, options);
  return cannotFetch(label, `status ${status}`);
}

/** The files beside a model are asked for with its query, which may hold the token or the revision for them all. */
export async function openUrl(url: URL, options: FetchOptions): Promise<ModelFiles> {
  const folder: Folder = {
    async open(path) {
      const relative = `./${containedPath(path).split('/').map(encodeURIComponent).join('/')}`;
      // Nothing lies beside a blob or data URL.
      if (!URL.canParse(relative, url)) return undefined;
      return download(new URL(relative + url.search, url), options, url.search ? new URL(relative, url) : undefined);
    },
    list: async () => [],
  };
  const label = labelOf(url);
  const name = url.protocol === 'data:' ? 'model' : decoded(url.pathname.split('/').at(-1) ?? '');
  return name === '' ? { label, folder } : { label, folder, name, file: await download(url, options) };
}
