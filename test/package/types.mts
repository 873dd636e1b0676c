// Only type-checked, by scripts/check-package.mjs, and with no types of Node's.
import { compile, type ErrorCode, type LoadedModel, load, type StringTensor, toOnnx, UnspoolError } from 'unspool';
import ort, { InferenceSession, Tensor } from 'unspool/ort';

export async function main(files: File[]): Promise<readonly number[] | ErrorCode> {
  try {
    const model: LoadedModel = await load(files, {
      shapes: { x: [1, 'T', 40] },
      layers: { Double: { build: ({ inputs: [x], op }) => op('Mul', [x, 2]) } },
    });
    // @ts-expect-error: the graph is no part of the interface.
    model.graph;
    // @ts-expect-error: there is no such form.
    await toOnnx(model, { rnn: 'rolled' });
    const session = await InferenceSession.create((await toOnnx(model, { opset: 18 })).bytes);
    await session.run({ x: new Tensor('float32', [1, 2]), y: new ort.Tensor('float32', [1, 2]) });
    return (await compile(model)).run({ x: { data: new Float32Array(400), dims: [1, 10, 40] } }).y.dims;
  } catch (error) {
    return error instanceof UnspoolError ? error.code : 'internal';
  }
}

export const labelsOf = async (model: LoadedModel): Promise<string[]> =>
  (await compile<{ label: StringTensor }>(model)).run({ text: { data: ['a fine film'], dims: [1] } }).label.data;
