// onnxruntime is no dependency of ours. Where the user has it, `verify` asks it for a second opinion.
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { OnnxFiles, OnnxRuntime } from '../analysis/verify/index.ts';
import { fail } from '../base/errors.ts';
import type { Feeds, OutputTensor } from '../pipelines/tensors.ts';
import { writeFiles } from './write.ts';

interface Onnxruntime {
  Tensor: new (type: unknown, data: unknown, dims: readonly number[]) => unknown;
  InferenceSession: {
    create(
      path: string,
      options: object,
    ): Promise<{ run(feeds: object, options: object): Promise<Record<string, OutputTensor>> }>;
  };
}

const PACKAGE = 'onnxruntime-node';
const QUIET = { logSeverityLevel: 4 };
/** onnxruntime's optimiser moves these across other nodes, which changes the results by whole steps. */
const QUANTIZES = /QuantizeLinear/i;
/** What it says of a valid file that needs a kernel, a type or a version which it lacks. */
const LACKS =
  /NOT_IMPLEMENTED|Could not find an implementation|Unsupported (model IR version|tensor type)|official support for domain|not supported/i;

function explain(error: Error): never {
  const reason = error.message.replace(/^Load model from .*? failed:/, '').trim();
  return fail(LACKS.test(reason) ? 'unsupported' : 'runtime', reason, { cause: error });
}

/** Newer engines hand float16 out in a Float16Array, and we hold its bits. */
const stored = ({ type, data, dims }: OutputTensor): OutputTensor =>
  type === 'float16' && !Array.isArray(data)
    ? { type, dims, data: new Uint16Array(data.buffer, data.byteOffset, data.length) }
    : { type, dims, data };

async function open({ InferenceSession, Tensor }: Onnxruntime, { file, externalData, report }: OnnxFiles) {
  const folder = mkdtempSync(join(tmpdir(), 'unspool-'));
  try {
    writeFiles(
      new Map([['model.onnx', file] as const, ...externalData].map(([name, data]) => [join(folder, name), data])),
    );
    const create = (graphOptimizationLevel: string) =>
      InferenceSession.create(join(folder, 'model.onnx'), { ...QUIET, graphOptimizationLevel }).catch(explain);
    // Users leave the optimiser on, so the file has to run under it in any case.
    const optimised = await create('all');
    const plain = Object.keys(report.operators).some((type) => QUANTIZES.test(type))
      ? await create('disabled')
      : undefined;
    const run = async (feeds: Feeds) => {
      const tensors = Object.entries(feeds).map(([name, { type, data, dims }]) => [name, new Tensor(type, data, dims)]);
      const usual = await optimised.run(Object.fromEntries(tensors), QUIET);
      const results = plain ? await plain.run(Object.fromEntries(tensors), QUIET) : usual;
      return Object.fromEntries(Object.entries(results).map(([name, tensor]) => [name, stored(tensor)]));
    };
    return (feeds: Parameters<typeof run>[0]) => run(feeds).catch(explain);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The onnxruntime-node that is installed beside unspool. None is sought from the working directory, which may be a download. */
export function installedRuntimes(): OnnxRuntime[] {
  try {
    const ort: Onnxruntime = createRequire(import.meta.url)(PACKAGE);
    return [{ name: 'onnxruntime', open: (files) => open(ort, files) }];
  } catch {
    // It is absent, or has no binary for this machine.
    return [];
  }
}
