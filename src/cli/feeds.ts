// The tensors that --input names.
import { type Feeds, toOutput } from '../api/tensors.ts';
import { type DType, isFloat, isInteger } from '../base/dtype.ts';
import { locate } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { sameName } from '../base/text.ts';
import { decodeNpy } from '../codec/npy.ts';
import type { Model } from '../ir/model.ts';
import { readFile } from '../node/read.ts';
import { inputPaths } from './outputs.ts';
import type { Terminal } from './terminal.ts';

function readArray(file: string): Tensor {
  try {
    inputPaths.add(file);
    return decodeNpy(readFile(file));
  } catch (error) {
    throw locate(error, { file });
  }
}

export const readArrays = (files: Readonly<Record<string, string>> = {}): Map<string, Tensor> =>
  new Map(Object.entries(files).map(([name, file]) => [name, readArray(file)]));

/** NumPy makes float64 and int64 unless told otherwise. So a float may be rounded, and an integer narrowed if it fits. */
function conformed(array: Tensor, wanted: DType): Tensor {
  const isAlike = [isFloat, isInteger].some((isKind) => isKind(array.dtype) && isKind(wanted));
  if (!isAlike || array.dtype === wanted) return array;
  const before = array.values();
  const cast = Tensor.of(wanted, array.dims, before);
  const isExact = () => Array.from(cast.values()).every((value, i) => BigInt(value) === BigInt(before[i]));
  return isFloat(wanted) || isExact() ? cast : array;
}

export function feedsFor(model: Model, arrays: ReadonlyMap<string, Tensor>, terminal: Terminal): Feeds {
  const feeds = [...arrays].map(([name, array]) => {
    const param = model.graph.params.find((_, i) => sameName(model.inputs[i].name, name));
    const feed = conformed(array, param?.dtype ?? array.dtype);
    if (feed !== array) terminal.say(`the input '${name}' is ${array.dtype}, and is read as ${feed.dtype}`, 'note');
    return [name, toOutput(feed)];
  });
  return Object.fromEntries(feeds);
}
