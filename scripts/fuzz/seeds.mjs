// The sound models that are damaged: the recorded fixtures, by format. The ONNX ones are conversions of those.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { sourceOf } from '../../src/base/bytes.ts';
import { isError } from '../../src/base/errors.ts';
import { memoryFolder } from '../../src/base/files.ts';
import { toOnnx } from '../../src/node/index.ts';
import { loadWith } from '../../src/pipelines/load.ts';
import { discover } from '../../src/pipelines/read/discover.ts';
import { BYTECODE, lambdaModel } from '../../test/support/bytecode.mjs';
import { tarOf } from '../../test/support/tar.mjs';

const FIXTURES = fileURLToPath(new URL('../../test/fixtures', import.meta.url));
const ONNX_FORMS = [{}, { optimize: false }, { opset: 11 }, { rnn: 'scan' }, { opset: 23 }];

function opened({ files }, name) {
  const sources = new Map(Object.entries(files).map(([path, bytes]) => [path, sourceOf(bytes)]));
  const folder = memoryFolder(sources);
  return name === '.' ? { label: 'model', folder } : { label: name, folder, name, file: sources.get(name) };
}

/** An input is `files` (bytes by name), the name of the `model` among them, and the `options` to load it with. */
export const loadInput = (input) => loadWith(async (name) => opened(input, name), input.model, input.options ?? {});

export const sizeOf = ({ files }) => Object.values(files).reduce((total, bytes) => total + bytes.length, 0);

function readSeeds(caseFolder) {
  const { model: path = '.', options, others = [] } = JSON.parse(readFileSync(join(caseFolder, 'case.json'), 'utf8'));
  const isFolder = statSync(join(caseFolder, path), { throwIfNoEntry: false })?.isDirectory();
  const [folder, model] = isFolder ? [join(caseFolder, path), '.'] : [caseFolder, path];
  const names = readdirSync(folder, { recursive: true })
    .filter((name) => !/^(case\.json|data\.npz|stripped\.pb\.gz)$/.test(name) && statSync(join(folder, name)).isFile())
    .sort();
  const files = Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))]));
  const weights = model === 'model.json' ? names.find((name) => name.endsWith('.h5')) : undefined;
  const seed = { name: relative(FIXTURES, caseFolder), model, options: { weights, ...options }, files };
  // Only a model of one file can be damaged apart from the others.
  if (others.length === 0 || ![model, ...others].every((file) => file in files)) return [seed];
  return [model, ...others].map((file) => ({
    ...seed,
    name: `${seed.name}/${file}`,
    model: file,
    files: { [file]: files[file] },
  }));
}

async function converted(seeds) {
  const made = [];
  for (const [i, seed] of seeds.entries()) {
    try {
      const { bytes } = await toOnnx(await loadInput(seed), ONNX_FORMS[i % ONNX_FORMS.length]);
      made.push({ name: `${seed.name} as ONNX`, model: 'model.onnx', files: { 'model.onnx': Buffer.from(bytes) } });
    } catch (error) {
      if (!isError(error, 'unsupported', 'needs-constant', 'unknown-rank')) throw error;
    }
  }
  return made;
}

/** Seeds by format. Only `onnxSeeds` of the others, the smallest, are converted. */
export async function seedsByFormat(onnxSeeds) {
  const cases = readdirSync(FIXTURES, { recursive: true }).filter((path) => path.endsWith('case.json'));
  const seeds = cases.sort().flatMap((path) => readSeeds(join(FIXTURES, dirname(path))));
  const whole = seeds.filter(({ name, model }) => !name.includes('custom') && !model.startsWith('../'));
  const formats = { onnx: await converted(whole.toSorted((a, b) => sizeOf(a) - sizeOf(b)).slice(0, onnxSeeds)) };
  for (const seed of whole) {
    const { name } = (await discover(opened(seed, seed.model), seed.options, (waiting) => waiting)).format;
    const format = Object.keys(seed.files).some((file) => file.endsWith('.pbtxt')) ? 'protobuf-text' : name;
    formats[format] = [...(formats[format] ?? []), seed];
  }
  // Keras writes only HDF5's oldest layout, which has no checksums, trees of version 2 or fractal heaps.
  formats.hdf5 = readdirSync(join(FIXTURES, 'hdf5-models')).map((name) => ({
    name,
    model: 'model.h5',
    files: { 'model.h5': gunzipSync(readFileSync(join(FIXTURES, 'hdf5-models', name))) },
  }));
  formats.bytecode = Object.entries(BYTECODE).flatMap(([version, codes]) =>
    Object.entries(codes).map(([name, code]) => ({
      name: `${name} in Python ${version}`,
      model: 'model.json',
      files: { 'model.json': lambdaModel(code) },
    })),
  );
  const small = formats.savedmodel.filter((seed) => sizeOf(seed) < 30_000);
  formats.archive = small.flatMap(({ files, ...seed }) =>
    [tarOf(files), gzipSync(tarOf(files)), zipSync(files, { mtime: new Date(2000, 0, 1) })].map((bytes) => ({
      ...seed,
      model: 'archive',
      files: { archive: Buffer.from(bytes) },
    })),
  );
  return formats;
}
