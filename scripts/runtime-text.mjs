// `#runtime-text`: src/runtime as the text that compiled modules are made of. Importing this file bundles it anew, so
// tests and scripts never meet a stale copy. The package's bundles hold the result instead, through `inlineRuntimeText`.
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { minifySync, parseSync } from 'rolldown/utils';
import { internalProperties } from './runtime-properties.mjs';

const source = (path) => fileURLToPath(new URL(`../src/${path}`, import.meta.url));

const TARGET = 'es2022';

/** The whole runtime in one scope, with its names as they are. */
async function bundle() {
  const standaloneErrors = {
    name: 'standalone-errors',
    resolveId: { filter: { id: /\/errors\.ts$/ }, handler: () => source('runtime/errors.ts') },
  };
  const { output } = await build({
    input: source('runtime/index.ts'),
    platform: 'neutral',
    plugins: [standaloneErrors],
    // A field that the constructor sets needs no declaration.
    tsconfig: false,
    transform: {
      typescript: { removeClassFieldsWithoutInitializer: true },
      assumptions: { setPublicClassFields: true },
    },
    output: { minify: { mangle: false, compress: { target: TARGET, joinVars: false } } },
    write: false,
  });
  return output[0].code;
}

/** The variables that some syntax names, and not its properties. */
function* variablesIn(node) {
  if (node?.type === 'Identifier') yield node.name;
  else if (node && typeof node === 'object')
    for (const [key, child] of Object.entries(node))
      if (node.computed || (key !== 'property' && key !== 'key')) yield* variablesIn(child);
}

function nameOf({ id, declarations = [] }) {
  const name = id?.name ?? (declarations.length === 1 ? declarations[0].id.name : undefined);
  if (!name) throw new Error('each statement at the top of a runtime module must declare one name');
  return name;
}

const statementsOf = (text) => parseSync('runtime.js', text).program.body;

/** The whole bundle may not have its declarations joined, but each of them may, inside. */
const compress = (code) => minifySync('runtime.js', code, { mangle: false, compress: { target: TARGET } }).code;

/** Shortens the names, and cuts the text into declarations, of which a module can hold any. */
function split(text) {
  const mangle = { toplevel: true, reserved: ['UnspoolError'] };
  const mangleProps = { include: new RegExp(`^(${internalProperties().join('|')})$`) };
  const { code } = minifySync('runtime.js', text, { module: true, compress: false, mangle, mangleProps });
  // A local variable may share a declaration's long name or its short one, but seldom both.
  const long = statementsOf(text).filter(({ type }) => type !== 'ExportNamedDeclaration');
  const short = statementsOf(code);
  const shortNames = new Map(long.map((statement, i) => [nameOf(statement), nameOf(short[i])]));
  const usesOf = (i) => {
    const named = new Set(variablesIn(short[i]));
    return [...new Set(variablesIn(long[i]))].filter((name) => named.has(shortNames.get(name)));
  };
  const declarations = long.map((statement, i) => [
    nameOf(statement),
    {
      name: nameOf(short[i]),
      code: compress(code.slice(short[i].start, short[i].end)),
      uses: usesOf(i),
    },
  ]);
  return Object.fromEntries(declarations);
}

export const DECLARATIONS = split(await bundle());

/** A plugin for rolldown. */
export const inlineRuntimeText = {
  name: 'inline-runtime-text',
  load: (id) =>
    id === fileURLToPath(import.meta.url) ? `export const DECLARATIONS = ${JSON.stringify(DECLARATIONS)};` : null,
};
