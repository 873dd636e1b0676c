// LiteRT and TensorFlow Lite Micro, through their Python packages. PYTHON names an interpreter that has them.
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sourceOf } from '../../src/base/bytes.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { fromOutput, toOutput } from '../../src/pipelines/tensors.ts';

const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

const encoded = (feed) => ({
  type: feed.type,
  dims: feed.dims,
  data: Buffer.from(fromOutput(feed).bytes()).toString('base64'),
});

const decoded = ({ type, dims, data }) =>
  toOutput(Tensor.fromSource(type, dims, sourceOf(new Uint8Array(Buffer.from(data, 'base64')))));

/** It holds one file at a time, and answers at once, as a compiled module does. Python ends with this process. */
export class LiteRt {
  #requests;
  #answers;

  constructor() {
    const folder = mkdtempSync(join(tmpdir(), 'litert-'));
    const pipes = ['requests', 'answers'].map((name) => join(folder, name));
    const python = process.env.PYTHON ?? 'python3';
    execFileSync(python, ['-c', 'import ai_edge_litert']);
    execFileSync('mkfifo', pipes);
    const script = fileURLToPath(new URL('serve.py', import.meta.url));
    spawn(python, [script, ...pipes], { stdio: process.env.LITERT_LOG ? 'inherit' : 'ignore' }).unref();
    this.#requests = openSync(pipes[0], 'w');
    this.#answers = openSync(pipes[1], 'r');
    rmSync(folder, { recursive: true });
  }

  /** `runtime` is `xnnpack`, `builtin` or `micro`. Gives an engine for what `toTflite` gave. */
  open({ bytes, report }, runtime) {
    const [inputs, outputs] = [report.inputs, report.outputs].map((ports) => ports.map(({ name }) => name));
    this.#ask({ file: Buffer.from(bytes).toString('base64'), runtime, inputs, outputs, arenaBytes: report.arenaBytes });
    return { run: (feeds) => mapValues(this.#ask({ feeds: mapValues(feeds, encoded) }).results, decoded) };
  }

  #ask(request) {
    writeFileSync(this.#requests, `${JSON.stringify(request)}\n`);
    const pieces = [];
    while (pieces.at(-1)?.at(-1) !== 10) {
      const piece = Buffer.allocUnsafe(2 ** 16);
      const length = readSync(this.#answers, piece);
      if (length === 0) throw new Error('Python has ended');
      pieces.push(piece.subarray(0, length));
    }
    const answer = JSON.parse(Buffer.concat(pieces));
    if (answer.error) throw new Error(answer.error);
    return answer;
  }
}
