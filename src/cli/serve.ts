import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { extname } from 'node:path';
import { fail } from '../base/errors.ts';
import { builtFile } from '../node/viewer.ts';

export const LOOPBACK = '127.0.0.1';

const TYPES: Readonly<Record<string, string>> = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };

/** Isolation gives the page's timings a finer clock. */
const HEADERS = {
  'Cache-Control': 'no-cache',
  'Cross-Origin-Embedder-Policy': 'require-corp',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
};

const filesIn = (folder: string): [string, Buffer][] =>
  readdirSync(builtFile(folder), { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => [name, readFileSync(builtFile(`${folder}/${name}`))]);

/** Serves the web page to this machine alone. A request can only pick one of the page's files, and names no path. */
export async function servePage(port: number): Promise<Server> {
  // Its worker is part of the library.
  const files = new Map([...filesIn('page'), ...filesIn('lib')]);
  const server = createServer(({ method, url = '/' }, response) => {
    const name = url.split('?')[0].slice(1) || 'index.html';
    const body = files.get(name);
    const type = `${TYPES[extname(name)] ?? 'text/plain'}; charset=utf-8`;
    if (method !== 'GET' && method !== 'HEAD') response.writeHead(405, { Allow: 'GET, HEAD' }).end();
    else if (body) response.writeHead(200, { ...HEADERS, 'Content-Type': type }).end(body);
    else response.writeHead(404).end();
  });
  await once(server.listen(port, LOOPBACK), 'listening').catch((cause) =>
    fail('io', `cannot listen on port ${port}: ${cause.code}`, { hint: 'Choose another with --port.', cause }),
  );
  return server;
}
