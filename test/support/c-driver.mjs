// Builds the files of `--target c` into a program that reads calls from stdin, and calls it as a user of model.h would.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const WARNINGS = ['-std=c11', '-Wall', '-Wextra', '-Werror'];
export const isInstalled = (program) => spawnSync(program, ['--version']).status === 0;

const ARRAYS = {
  float: Float32Array,
  double: Float64Array,
  int8_t: Int8Array,
  int16_t: Int16Array,
  int32_t: Int32Array,
  int64_t: BigInt64Array,
  uint8_t: Uint8Array,
  uint16_t: Uint16Array,
  uint32_t: Uint32Array,
  uint64_t: BigUint64Array,
};

function portsIn(header, struct) {
  const body = header
    .slice(0, header.indexOf(`} ${struct};`))
    .split('typedef struct {\n')
    .at(-1);
  const members = body.matchAll(/": (\w+)\[.*\n *struct \{ const (\w+) \*data;(?: int32_t dims\[(\d+)\];)? \} (\w+);/g);
  return [...members].map(([, type, element, rank = 0, member]) => ({ type, element, rank: Number(rank), member }));
}

/** Every block is as short as it may be, and the workspace is misaligned and full of NaN, so that faults show. */
function mainSource(inputs, outputs, header, hasWeights) {
  const isStream = header.includes('model_step(');
  const dims = (side, { member, rank }) => (rank > 0 ? `${side}.${member}.dims, ${rank}` : 'NULL, 0');
  return `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"

static void get(void *to, size_t bytes) { if (bytes > 0 && fread(to, 1, bytes, stdin) != bytes) exit(2); }
static void put(const void *from, size_t bytes) { if (bytes > 0) fwrite(from, 1, bytes, stdout); }

static void *get_tensor(int32_t *dims, size_t rank) {
  int32_t bytes;
  get(dims, 4 * rank);
  get(&bytes, 4);
  void *data = malloc(bytes);
  get(data, bytes);
  return data;
}

static void put_tensor(const void *data, size_t element, const int32_t *dims, size_t rank) {
  int32_t bytes = data ? element : 0;
  for (size_t axis = 0; axis < rank; axis++) bytes *= dims[axis];
  put(dims, 4 * rank);
  put(&bytes, 4);
  put(data, bytes);
}

int main(void) {
  model_context context = {0};
  void *weights = get_tensor(NULL, 0);
  ${hasWeights ? 'context.weights = weights;' : ''}
  ${isStream ? 'static model_state state; model_reset(&state);' : ''}
  for (int order; (order = getchar()) != EOF && order != 'q'; ) {
    if (order == 'r') {
      ${header.includes('model_reset(model_context') ? 'model_reset(&context);' : ''}
      continue;
    }
    if (order == 'e') {
      int32_t count;
      get(&count, 4);
      ${header.includes('model_end(') ? 'count = model_end(&state, count);' : ''}
      put(&count, 4);
      continue;
    }
    model_inputs in;
    model_outputs out;
    memset(&in, 0, sizeof in);
    ${inputs.map((port) => `in.${port.member}.data = get_tensor(${dims('in', port)});`).join('\n    ')}
    char *memory = NULL;
    context.workspace = NULL;
    int32_t status;
    while ((status = ${isStream ? 'model_step(&context, &state,' : 'model_run(&context,'} &in, &out)) == MODEL_SMALL_WORKSPACE) {
      free(memory);
      memory = malloc(context.needed_bytes + 1);
      context.workspace = memset(memory + 1, 0xff, context.workspace_bytes = context.needed_bytes);
    }
    put(&status, 4);
    if (status != MODEL_OK) put_tensor(context.error, strlen(context.error), NULL, 0);
    else {
      ${outputs.map((port) => `put_tensor(out.${port.member}.data, sizeof(${port.element}), ${dims('out', port)});`).join('\n      ')}
    }
    ${inputs.map(({ member }) => `free((void *)in.${member}.data);`).join('\n    ')}
    free(memory);
  }
  free(weights);
  return 0;
}
`;
}

const bytesOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
const encode = ({ dims, data }) => [bytesOf(Int32Array.of(...dims, data.byteLength)), bytesOf(data)];

function encodeCall(call) {
  if (call.reset) return [Buffer.from('r')];
  if (call.end !== undefined) return [Buffer.from('e'), bytesOf(Int32Array.of(call.end))];
  return [Buffer.from('c'), ...call.flatMap(encode)];
}

export function writeAll(folder, files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of files) writeFileSync(join(folder, name), content);
}

/** The program for one model, and how to talk to it. */
function driverOf(files) {
  const header = files.get('model.h');
  const inputs = portsIn(header, 'model_inputs');
  const outputs = portsIn(header, 'model_outputs');
  const weights = files.get('model.bin');
  function decodeReply(call, take) {
    const ints = (count) => [...new Int32Array(take(4 * count))];
    if (call.reset) return {};
    if (call.end !== undefined) return { steps: ints(1)[0] };
    const [status] = ints(1);
    if (status !== 0) return { status, error: new TextDecoder().decode(take(ints(1)[0])) };
    const tensor = ({ type, element, rank }) => ({
      type,
      dims: ints(rank),
      data: new ARRAYS[element](take(ints(1)[0])),
    });
    return { status, outputs: outputs.map(tensor) };
  }
  return {
    main: mainSource(inputs, outputs, header, weights),
    request: (calls) => [...encode({ dims: [], data: weights ?? new Uint8Array() }), ...calls.flatMap(encodeCall)],
    replies: (calls, take) => calls.map((call) => decodeReply(call, take)),
  };
}

/** Gives a function that runs the program on some input, and gives one that takes the next bytes of its output. */
function buildProgram(folder, sources, { compiler = 'cc', options = [], emulator } = {}) {
  execFileSync(compiler, [...WARNINGS, ...options, ...sources, '-o', 'main', '-lm'], { cwd: folder, stdio: 'pipe' });
  const [program, ...args] = [...(emulator ? [emulator] : []), join(folder, 'main')];
  return (input) => {
    const reply = execFileSync(program, args, { input: Buffer.concat(input), maxBuffer: 2 ** 30, stdio: 'pipe' });
    let at = 0;
    return (bytes) => {
      at += bytes;
      return Uint8Array.from(reply.subarray(at - bytes, at)).buffer;
    };
  };
}

/**
 * Gives a function from calls, each a list of input tensors, to `{ status, error, outputs }` for each.
 * A call may also be `{ reset: true }`, or `{ end: positions }`, which gives the `steps` that are left.
 */
export function buildDriver(files, folder, toolchain = {}) {
  const { main, request, replies } = driverOf(files);
  writeAll(folder, [...files, ['main.c', main]]);
  const run = buildProgram(folder, ['main.c', 'model.c'], toolchain);
  return (calls) => replies(calls, run(request(calls)));
}

/** What our C names at file scope, apart from what the prefix covers. */
const DECLARED = /^(?:#define|\}|(?:static|INLINE|KERNEL|typedef)\b.*?) \**\b(?!_)(\w+)(?=[([;]| =|(?<=^#.*) | __)/gm;

/** A model and its program as one text, in which each name at file scope ends in the suffix. */
function withSuffix(files, main, suffix) {
  const text = [files.get('model.h'), files.get('model.c'), main].join('\n').replaceAll('#include "model.h"', '');
  const declared = new Set(['main', ...Array.from(text.matchAll(DECLARED), ([, name]) => name)]);
  return text.replace(/\w+/g, (word) => (declared.has(word) || /^model_/i.test(word) ? word + suffix : word));
}

/**
 * The same for many models in one program, since starting a compiler takes longer than compiling a small model.
 * It gives a function from runs, each the position of a `model` and its `calls`, to the replies of each run.
 */
export function buildDrivers(libraries, folder, toolchain = {}) {
  const drivers = libraries.map(driverOf);
  const source = `${libraries.map((files, i) => withSuffix(files, drivers[i].main, `_of${i}`)).join('\n')}
int main(void) {
  int (*const mains[])(void) = {${drivers.map((_, i) => `main_of${i}`)}};
  for (int32_t model; fread(&model, 4, 1, stdin) == 1; ) mains[model]();
  return 0;
}
`;
  writeAll(folder, [['main.c', source]]);
  const run = buildProgram(folder, ['main.c'], toolchain);
  const request = ({ model, calls }) => [
    bytesOf(Int32Array.of(model)),
    ...drivers[model].request(calls),
    Buffer.from('q'),
  ];
  return (runs) => {
    const take = run(runs.flatMap(request));
    return runs.map(({ model, calls }) => drivers[model].replies(calls, take));
  };
}
