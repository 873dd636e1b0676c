// Models at URLs. The credentials, query and fragment of a URL may be secrets, so only requests see them.
import { base64Encode } from '@bufbuild/protobuf/wire';
import { type ByteSource, encodeText, sourceOf } from '../../base/bytes.ts';
import { checkAborted, fail } from '../../base/errors.ts';
import { containedPath, type Folder, type ModelFiles } from '../../base/files.ts';

/** How messages and pictures name a URL. */
const labelOf = ({ protocol, host, pathname }: URL): string =>
  protocol === 'data:' ? 'a data URL' : `${protocol}${host && '//'}${host}${pathname}`;

/** `fetch` refuses credentials in a URL, with an error that quotes them. So they go in the header that they stand for. */
function requestFor(url: URL, signal: AbortSignal | undefined): Promise<Response> {
  const bare = Object.assign(new URL(url), { username: '', password: '' });
  if (bare.href === url.href) return fetch(url, { signal });
  const credentials = encodeText(`${decoded(url.username)}:${decoded(url.password)}`);
  return fetch(bare, { signal, headers: { authorization: `Basic ${base64Encode(credentials)}` } });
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
async function download(url: URL, signal?: AbortSignal, fallback?: URL): Promise<ByteSource | undefined> {
  const refuse = (why: string) => fail('io', `cannot fetch ${labelOf(url)}: ${why}`);
  // The error is not kept as the cause, since it may quote the URL.
  const lost = ({ cause }: { cause?: { code?: string } }) => {
    checkAborted(signal);
    return refuse(cause?.code ?? 'the request failed');
  };
  const response = await requestFor(url, signal).catch(lost);
  if (response.ok) return sourceOf(new Uint8Array(await response.arrayBuffer().catch(lost)));
  if (response.status === 404) return undefined;
  if (fallback && QUERY_REFUSED.includes(response.status)) return download(fallback, signal);
  return refuse(`status ${response.status}`);
}

/** The files beside a model are asked for with its query, which may hold the token or the revision for them all. */
export async function openUrl(url: URL, signal: AbortSignal | undefined): Promise<ModelFiles> {
  const folder: Folder = {
    async open(path) {
      const relative = `./${containedPath(path).split('/').map(encodeURIComponent).join('/')}`;
      // Nothing lies beside a blob or data URL.
      if (!URL.canParse(relative, url)) return undefined;
      return download(new URL(relative + url.search, url), signal, url.search ? new URL(relative, url) : undefined);
    },
    list: async () => [],
  };
  const label = labelOf(url);
  const name = url.protocol === 'data:' ? 'model' : decoded(url.pathname.split('/').at(-1) ?? '');
  return name === '' ? { label, folder } : { label, folder, name, file: await download(url, signal) };
}
