// The tensors that --input and --expect name.
import { type Feeds, toOutput } from '../api/tensors.ts';
import { type DType, isFloat, isInteger } from '../base/dtype.ts';
import { fail, locate } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { sameName } from '../base/text.ts';
import { decodeNpy, decodeNpz } from '../codec/npy.ts';
import type { Model } from '../ir/model.ts';
import { readFile } from '../node/read.ts';
import { inputPaths } from './outputs.ts';
import type { Terminal } from './terminal.ts';

function readNamed(spec: string): Iterable<readonly [string, Tensor]> {
  const at = spec.indexOf('=');
  const file = spec.slice(at + 1);
  if (at === 0 || (at < 0 && file.endsWith('.npy')))
    fail('usage', `'${spec}' names no tensor`, { hint: 'It takes the form NAME=FILE.npy, or FILE.npz.' });
  try {
    inputPaths.add(file);
    return at < 0 ? decodeNpz(readFile(file)) : [[spec.slice(0, at), decodeNpy(readFile(file))]];
  } catch (error) {
    throw locate(error, { file });
  }
}

/** `NAME=FILE.npy` is one tensor, and `FILE.npz` is all that it holds, under their names. */
export const readArrays = (specs: readonly string[] = []): Map<string, Tensor> =>
  new Map(specs.flatMap((spec) => [...readNamed(spec)]));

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
    // An array of bytes need not be text.
    return [name, feed.dtype === 'string' && param?.dtype === 'string' ? feed : toOutput(feed)];
  });
  return Object.fromEntries(feeds);
}
