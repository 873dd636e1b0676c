// What Node adds to a download: a cache, and the user's settings for the Hugging Face Hub.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isError } from '../base/errors.ts';
import type { HubAccess } from '../pipelines/hub.ts';
import { openHubOrSource } from '../pipelines/open.ts';
import type { DownloadCache } from '../pipelines/read/downloads.ts';
import { type HubOptions, isOnHub, type Opener } from '../pipelines/read/sources.ts';
import { downloadCache } from './downloads.ts';
import { onFile } from './io-error.ts';

const isSet = (variable: string): boolean => /^(1|on|yes|true)$/i.test(process.env[variable] ?? '');

/** From where the Hub's own tools keep it. */
function usersToken({ env } = process): string | undefined {
  if (isSet('HF_HUB_DISABLE_IMPLICIT_TOKEN')) return undefined;
  const home = env.HF_HOME || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
  const path = env.HF_TOKEN_PATH || join(home, 'token');
  return (env.HF_TOKEN || (existsSync(path) ? onFile(path, 'read', () => readFileSync(path, 'utf8')) : '')).trim();
}

const accessFor = ({ endpoint, token }: HubOptions = {}): HubAccess => ({
  endpoint: endpoint ?? (process.env.HF_ENDPOINT || undefined),
  token: token ?? usersToken(),
  offline: isSet('HF_HUB_OFFLINE'),
});

/** Where nothing can be written, a download is held in memory. */
function cacheIfAny(): DownloadCache | undefined {
  try {
    return downloadCache();
  } catch (error) {
    if (isError(error, 'io')) return undefined;
    throw error;
  }
}

export const openRemote: Opener = (source, options = {}) =>
  openHubOrSource(source, {
    ...options,
    cache: cacheIfAny(),
    hub: isOnHub(source) ? accessFor(options.hub) : undefined,
  });
