// Where a module's files lie once a bundler has moved them. `base` is the module's `import.meta.url`.

/** Bun gives a path from the bundle, or else a whole one. */
export const placeFromBun = (path: string, base: string): string | URL =>
  path[0] === '.' ? new URL(path, base) : path;

/** Next.js hands a server the URL that a page would fetch. The file is among the server's chunks, or else still beside the source. */
export function placeFromUrl(url: URL, name: string, base: string): string | URL {
  const [, asset] = String(url).split('/_next/');
  const fs = asset && globalThis.process?.getBuiltinModule?.('node:fs');
  if (!fs || url.protocol === 'file:') return url;
  const chunk = `.next/server/chunks/${asset}`;
  return fs.existsSync(chunk) ? chunk : new URL(name, base);
}
