// Every source that the library takes, wherever it runs.
import type { ModelFiles } from '../base/files.ts';
import type { HubAccess } from './hub.ts';
import { isOnHub, type ModelSource, type OpenOptions, openSource } from './read/sources.ts';

export async function openHubOrSource(
  source: ModelSource,
  options: OpenOptions & { readonly hub?: HubAccess } = {},
): Promise<ModelFiles> {
  if (!isOnHub(source)) return openSource(source, options);
  return (await import('./hub.ts')).openOnHub(String(source), options.hub ?? {}, options);
}
