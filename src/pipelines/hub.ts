// Models on the Hugging Face Hub, through its own client. This file is loaded only for them.
import { downloadFile, fileDownloadInfo, HubApiError, type ListFileEntry, listFiles } from '@huggingface/hub';
import type { ByteSource } from '../base/bytes.ts';
import { checkAborted, fail } from '../base/errors.ts';
import { containedPath, type Folder, type ModelFiles, subfolder } from '../base/files.ts';
import { quoteAll } from '../base/text.ts';
import { cannotFetch, type FetchOptions, lost, receive } from './read/downloads.ts';
import { recognize } from './read/formats.ts';
import type { HubOptions } from './read/sources.ts';

export interface HubAccess extends HubOptions {
  /** Whether to make do with the cache. */
  readonly offline?: boolean;
}

/** `hf:OWNER/NAME@REVISION/PATH`. A query or a fragment means nothing here, and is never shown. */
const ADDRESS = /^hf:(?:\/\/)?(\w[\w.-]*\/\w[\w.-]*)(?:@([^/?#]+))?(?:\/([^?#]*))?(?:[?#].*)?$/is;
const MODEL_FILE = /(\.(onnx|tflite|keras|h5|pb|pt2)|model\.json|-symbol\.json)$/;
const MODELS_SHOWN = 12;
const TOKEN_HINT = 'Check the name. For a private or gated model, set HF_TOKEN or log in with `hf auth login`.';

/** The client would also send its token to the networks that hold large files. So it gets none, and this adds it. */
const fetchFor =
  (origin: string, token: string | undefined, signal: AbortSignal | undefined): typeof fetch =>
  (url, init) => {
    const headers = new Headers(init?.headers);
    if (token && new URL(String(url)).origin === origin) headers.set('authorization', `Bearer ${token}`);
    return fetch(url, { ...init, headers, signal });
  };

const etagIn = ({ headers }: Response): string | null => headers.get('x-linked-etag') ?? headers.get('etag');

/**
 * The client learns of a file by asking for its first byte. Mirrors are made for the Hub's Python client, which asks
 * with HEAD, so they may give an ETag only then, and no reason for a 404.
 */
const forMirrors =
  (request: typeof fetch): typeof fetch =>
  async (url, init) => {
    const response = await request(url, init);
    const { ok, status, body } = response;
    const headers = new Headers(response.headers);
    if (status === 404 && !headers.has('x-error-code')) headers.set('x-error-code', 'EntryNotFound');
    else if (ok && !etagIn(response)) headers.set('etag', etagIn(await request(url, { method: 'HEAD' })) ?? '');
    else return response;
    return new Response(body, { status, headers });
  };

/** One revision of a repository. */
class Repository implements Folder {
  readonly label: string;
  readonly #access: HubAccess;
  readonly #options: FetchOptions;
  readonly #request;

  constructor(repo: string, revision: string | undefined, access: HubAccess, options: FetchOptions) {
    const hubUrl = (access.endpoint ?? 'https://huggingface.co').replace(/\/+$/, '');
    if (!URL.canParse(hubUrl)) fail('usage', "the Hub's endpoint is not a valid URL");
    this.label = `hf:${repo}${revision ? `@${revision}` : ''}`;
    this.#access = access;
    this.#options = options;
    this.#request = {
      repo: { type: 'model', name: repo } as const,
      revision: revision?.replaceAll(/%2F/gi, '/'),
      hubUrl,
      fetch: fetchFor(new URL(hubUrl).origin, access.token, options.signal),
    };
  }

  async open(given: string): Promise<ByteSource | undefined> {
    const { cache, signal } = this.#options;
    const path = containedPath(given);
    const label = `${this.label}/${path}`;
    const address = `${this.#request.hubUrl} ${label}`;
    const copy = cache?.find(address);
    if (this.#access.offline) return copy?.open();
    const info = await fileDownloadInfo({ ...this.#request, path, fetch: forMirrors(this.#request.fetch) }).catch(
      (error) => {
        checkAborted(signal);
        const status = error instanceof HubApiError ? error.statusCode : undefined;
        if (status && status < 500 && status !== 429)
          cannotFetch(label, `status ${status}`, status <= 404 ? TOKEN_HINT : undefined);
        // As in the Hub's other clients, a copy serves while the Hub cannot be reached.
        if (copy) return undefined;
        return status ? cannotFetch(label, `status ${status}`) : lost(label, signal)(error);
      },
    );
    if (info === null) return undefined;
    if (!info || info.etag === copy?.version) return copy?.open();
    const blob = await downloadFile({ ...this.#request, path, downloadInfo: info, xet: false });
    return receive(
      { label, address, version: info.etag, size: info.size, body: blob?.stream() ?? null },
      this.#options,
    );
  }

  async list(given: string): Promise<string[]> {
    const entries = await this.entries(containedPath(given));
    return entries.map(({ path }) => path.slice(path.lastIndexOf('/') + 1));
  }

  /** None, where the folder is absent or cannot be listed. */
  async entries(path: string, recursive = false): Promise<ListFileEntry[]> {
    const entries: ListFileEntry[] = [];
    if (this.#access.offline) return entries;
    try {
      for await (const entry of listFiles({ ...this.#request, path, recursive })) entries.push(entry);
      return entries;
    } catch {
      checkAborted(this.#options.signal);
      return [];
    }
  }
}

/** Searching a folder as on a disk would download all of it, so this goes by names. */
async function refuseWithChoices(repository: Repository, folder: string, file: string, reason: string) {
  const models = (await repository.entries(folder, true)).filter(({ path }) => MODEL_FILE.test(path));
  const shown = quoteAll(models.slice(0, MODELS_SHOWN).map(({ path }) => `${repository.label}/${path}`));
  const hint = models.length > 0 ? `Give one of ${shown}${models.length > MODELS_SHOWN ? ', …' : '.'}` : undefined;
  return fail('io', reason, { file, hint });
}

export async function openOnHub(source: string, access: HubAccess, options: FetchOptions): Promise<ModelFiles> {
  const [, repo, revision, given = ''] =
    ADDRESS.exec(source.trim()) ?? fail('usage', 'a model on the Hugging Face Hub is given as hf:OWNER/NAME/PATH');
  const repository = new Repository(repo, revision, access, options);
  const path = containedPath(given);
  const label = path ? `${repository.label}/${path}` : repository.label;
  const file = path ? await repository.open(path) : undefined;
  if (!file && access.offline) cannotFetch(label, 'it is not in the cache, and HF_HUB_OFFLINE is set');
  const isFolder = !file && (!path || (await repository.entries(path)).length > 0);
  const cut = path.lastIndexOf('/') + 1;
  const files: ModelFiles = isFolder
    ? { label, folder: subfolder(repository, path) }
    : { label, folder: subfolder(repository, path.slice(0, cut)), name: path.slice(cut), file };
  if (file || (await recognize(files))) return files;
  return isFolder
    ? refuseWithChoices(repository, path, label, 'this folder is not a model')
    : refuseWithChoices(repository, '', label, 'there is no such file or folder');
}
