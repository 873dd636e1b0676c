// Prints a hash of the ONNX, the WebAssembly and the C of every fixture, to show that a change alters none:
//   node scripts/hashes.mjs [BUILT_CHECKOUT] > hashes.txt
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const [checkout = '.'] = process.argv.slice(2);
const { load, toModule, toOnnx, UnspoolError } = await import(pathToFileURL(resolve(checkout, 'dist/lib/node.js')));
const fixtures = fileURLToPath(new URL('../test/fixtures', import.meta.url));

/** The script around a module is left out, since its text depends on the bundler. */
const compiled = async (model, target) =>
  [...(await toModule(model, { target }))].flatMap(([name, content]) => (name.endsWith('.mjs') ? [] : [content]));

const FORMS = {
  onnx: async (model, { convert }) => [(await toOnnx(model, convert)).bytes],
  wasm: (model) => compiled(model, 'wasm'),
  c: (model) => compiled(model, 'c'),
};

async function hashOf(make) {
  try {
    const hash = createHash('sha256');
    for (const content of await make()) hash.update(content);
    return hash.digest('hex').slice(0, 16);
  } catch (error) {
    if (error instanceof UnspoolError) return error.code;
    throw error;
  }
}

const cases = readdirSync(fixtures, { recursive: true }).filter((path) => path.endsWith('case.json'));
for (const name of cases.map(dirname).sort()) {
  const spec = JSON.parse(readFileSync(join(fixtures, name, 'case.json'), 'utf8'));
  const options = { ...spec.options, stream: name.startsWith('streams') };
  const weights = options.weights ?? readdirSync(join(fixtures, name)).find((file) => file.endsWith('weights.h5'));
  if (weights) options.weights = join(fixtures, name, weights);
  const model = load(join(fixtures, name, spec.model), options);
  for (const [form, make] of Object.entries(FORMS))
    console.log(name, form, await hashOf(async () => make(await model, spec)));
}
