// Runs models in onnxruntime, by default with its optimisations off so that it judges what we wrote.
import { InferenceSession, Tensor } from 'onnxruntime-node';
import { toOnnx } from '../../src/pipelines/convert.ts';

/** A function from feeds to results. It takes ONNX bytes, a path, or a model to convert with `options`. */
export async function onnxruntimeRunner(source, options = {}, graphOptimizationLevel = 'disabled') {
  const isFile = source instanceof Uint8Array || typeof source === 'string';
  const file = isFile ? source : (await toOnnx(source, options)).bytes;
  const session = await InferenceSession.create(file, {
    graphOptimizationLevel,
    intraOpNumThreads: 1,
    logSeverityLevel: 4,
  });
  return async (feeds) => {
    const tensors = Object.entries(feeds).map(([name, { type, data, dims }]) => [name, new Tensor(type, data, dims)]);
    const results = await session.run(Object.fromEntries(tensors), { logSeverityLevel: 4 });
    return Object.fromEntries(
      Object.entries(results).map(([name, { type, data, dims }]) => [name, { type, data, dims: [...dims] }]),
    );
  };
}

export const runInOnnxruntime = async (source, feeds, options = {}) =>
  (await onnxruntimeRunner(source, options))(feeds);
