// A compiled module on hosts other than Node, by the recipes in docs/deployment.md.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { env, run } from '../installed.mjs';
import { ANSWER, answering, checkServer, freePort, write } from './app.mjs';

// These would otherwise call home.
Object.assign(env, { NEXT_TELEMETRY_DISABLED: '1', DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' });

const tool = (project, name) => join(project, 'node_modules/.bin', name);
const compile = (project, folder, ...flags) =>
  run(project, tool(project, 'unspool'), 'compile', 'dates', '-o', folder, ...flags);
const PRINTING = `import { load } from './model/model.mjs';\nconsole.log(await ${answering('load()')});\n`;

async function next(project) {
  const site = join(project, 'next');
  compile(project, 'next/model');
  write(site, {
    'next.config.mjs': "export default { output: 'standalone' };",
    'app/route.js': `import { load } from '../model/model.mjs';
      export const dynamic = 'force-dynamic';
      export const GET = async () => new Response(await ${answering('load()')});`,
  });
  for (const flags of [['--webpack'], []]) {
    run(site, tool(project, 'next'), 'build', ...flags);
    const port = await freePort();
    const server = [process.execPath, '.next/standalone/next/server.js'];
    await checkServer(site, server, `http://127.0.0.1:${port}/`, { PORT: port, HOSTNAME: '127.0.0.1' });
  }
}

function deno(project) {
  compile(project, 'deno/model', '--threads', '2');
  // A worker that fails does so a little later.
  write(project, { 'deno/main.mjs': `${PRINTING}await new Promise((resolve) => setTimeout(resolve, 1000));` });
  assert.equal(run(project, tool(project, 'deno'), 'run', '--allow-read', 'deno/main.mjs'), ANSWER);
}

function bun(project) {
  const withBun = (...args) => run(project, tool(project, 'bun'), ...args);
  compile(project, 'bun/model');
  write(project, { 'bun/main.mjs': PRINTING });
  assert.equal(withBun('bun/main.mjs'), ANSWER);
  withBun('build', 'bun/main.mjs', '--target', 'bun', '--outdir', 'bun/out');
  rmSync(join(project, 'bun/model'), { recursive: true });
  assert.equal(withBun('bun/out/main.js'), ANSWER);
}

async function workerd(project) {
  const port = await freePort();
  compile(project, 'worker/model');
  const modules = {
    'main.mjs': 'esModule',
    'model/model.mjs': 'esModule',
    'model/model.relaxed.wasm': 'wasm',
    'model/model.bin': 'data',
  };
  const listed = Object.entries(modules).map(([name, kind]) => `(name = "${name}", ${kind} = embed "${name}")`);
  write(join(project, 'worker'), {
    'main.mjs': `import { load } from './model/model.mjs';
      import weights from './model/model.bin';
      import binary from './model/model.relaxed.wasm';
      const files = { 'model.relaxed.wasm': binary, 'model.bin': weights };
      export default { fetch: async () => new Response(await ${answering('load({ files })')}) };`,
    'config.capnp': `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [(name = "main", worker = (modules = [${listed}], compatibilityDate = "2025-01-01"))],
        sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
      );`,
  });
  await checkServer(project, [tool(project, 'workerd'), 'serve', 'worker/config.capnp'], `http://127.0.0.1:${port}/`);
}

export const HOSTS = {
  next: { packages: ['next', 'react', 'react-dom'], check: next },
  deno: { packages: ['deno'], check: deno },
  bun: { packages: ['bun'], check: bun },
  workerd: { packages: ['workerd'], check: workerd },
};
