// Converts a model with gigabytes of external data, and reports the command's peak memory beside a plain copy's time.
// usage: npm run script -- bench/large-onnx.mjs [GIGABYTES, above 2.2]. It needs twice that much room in the temporary folder.
import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  copyFileSync,
  mkdtempSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { range } from '../src/base/arrays.ts';
import { bytesOf, readAll } from '../src/base/bytes.ts';
import { EXTERNAL_LOCATION, ModelProto } from '../src/codec/onnx/schema.ts';
import { decode } from '../src/codec/protobuf/decode.ts';
import { encode } from '../src/codec/protobuf/encode.ts';
import { encodeTensorType } from '../src/export/onnx/protos.ts';

const WIDTH = 4096;
const MATRIX_BYTES = 4 * WIDTH * WIDTH;
const MEMORY_LIMIT = 1e9;
const layers = range(Math.ceil((Number(process.argv[2] ?? 3) * 1e9) / MATRIX_BYTES));

const matrix = Float32Array.from({ length: WIDTH * WIDTH }, (_, i) => Math.sin(i) / WIDTH);
/** Each layer's weights differ, so that none can be merged. */
const weightsOf = (layer) => bytesOf(matrix.fill(layer, 0, 1));

function writeModel(at) {
  for (const layer of layers) appendFileSync(at('in.data'), weightsOf(layer));
  const initializer = layers.flatMap((i) => [
    {
      name: `w${i}`,
      dims: [WIDTH, WIDTH],
      data_type: 1,
      data_location: EXTERNAL_LOCATION,
      external_data: [
        { key: 'location', value: 'in.data' },
        { key: 'offset', value: String(i * MATRIX_BYTES) },
      ],
    },
    { name: `b${i}`, dims: [WIDTH], data_type: 1, float_data: range(WIDTH, i) },
  ]);
  const node = layers.flatMap((i) => [
    { op_type: 'MatMul', input: [`x${i}`, `w${i}`], output: [`p${i}`] },
    { op_type: 'Add', input: [`p${i}`, `b${i}`], output: [`s${i}`] },
    { op_type: 'Relu', input: [`s${i}`], output: [`x${i + 1}`] },
  ]);
  const port = (i) => [{ name: `x${i}`, type: encodeTensorType('float32', [undefined, WIDTH]) }];
  const graph = { name: 'large', node, initializer, input: port(0), output: port(layers.length) };
  writeFileSync(at('in.onnx'), readAll(encode(ModelProto, { ir_version: 8, opset_import: [{ version: 18 }], graph })));
}

function convert(at) {
  const probe = "data:text/javascript,process.on('exit', () => console.log(process.resourceUsage().maxRSS))";
  const main = fileURLToPath(new URL('../dist/bin/unspool.js', import.meta.url));
  const args = ['--import', probe, main, 'convert', at('in.onnx'), '-o', at('out.onnx'), '--quiet'];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  return 1024 * Number(stdout);
}

function checkWeights(at) {
  const { initializer } = decode(ModelProto, readFileSync(at('out.onnx'))).graph;
  const [file, written] = [openSync(at('out.onnx.data')), Buffer.alloc(MATRIX_BYTES)];
  for (const layer of layers) {
    const entries = initializer.find(({ name }) => name === `w${layer}`).external_data;
    readSync(file, written, 0, MATRIX_BYTES, Number(entries.find(({ key }) => key === 'offset').value));
    if (!written.equals(weightsOf(layer))) throw new Error(`the weights of layer ${layer} have changed`);
  }
  closeSync(file);
}

function timed(action) {
  const start = performance.now();
  return { result: action(), seconds: (performance.now() - start) / 1000 };
}

const folder = mkdtempSync(join(tmpdir(), 'unspool-'));
try {
  const at = (name) => join(folder, name);
  writeModel(at);
  const copy = timed(() => copyFileSync(at('in.data'), at('copy')));
  rmSync(at('copy'));
  const { result: peak, seconds } = timed(() => convert(at));
  checkWeights(at);
  console.log(`weights      ${((layers.length * MATRIX_BYTES) / 1e9).toFixed(2)} GB`);
  console.log(`peak memory  ${Math.round(peak / 1e6)} MB`);
  console.log(`time         ${seconds.toFixed(1)} s, against ${copy.seconds.toFixed(1)} s to copy the weights`);
  process.exitCode = peak < MEMORY_LIMIT ? 0 : 1;
} finally {
  rmSync(folder, { recursive: true });
}
