// The tensors that --input and --expect name.
import { existsSync } from 'node:fs';
import { type DType, isFloat, isInteger } from '../base/dtype.ts';
import { fail, locate } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { plural, sameName, suggestNames } from '../base/text.ts';
import { decodeNpy, decodeNpz, isNpy } from '../codec/npy.ts';
import { isZip } from '../codec/zip.ts';
import type { Value } from '../ir/graph.ts';
import type { Model } from '../ir/model.ts';
import { readFile } from '../node/read.ts';
import { type Feeds, toOutput } from '../pipelines/tensors.ts';
import type { CommandFiles } from './outputs.ts';
import type { Terminal } from './terminal.ts';

/** What `numpy.savez` calls an array that is given no name. A .npy file has none either. */
export const UNNAMED = 'arr_0';

/** Both a name and a path may hold `=`, so the path starts wherever that makes it a file's. */
function split(spec: string): { name?: string; file: string } {
  if (existsSync(spec)) return { file: spec };
  const readings = [...spec.matchAll(/=/g)].map(({ index }) => ({
    name: spec.slice(0, index),
    file: spec.slice(index + 1),
  }));
  const found = readings.find(({ file }) => existsSync(file));
  if (!found && /[a-z]:\/\//i.test(spec))
    fail('usage', 'tensors are read from files, and not from URLs', { hint: 'Download it first.' });
  return found ?? readings[0] ?? { file: spec };
}

function arraysIn(bytes: Uint8Array, name: string | undefined): Map<string, Tensor> {
  if (!isZip(bytes) && (isNpy(bytes) || name !== undefined)) return new Map([[name ?? UNNAMED, decodeNpy(bytes)]]);
  const arrays = decodeNpz(bytes);
  if (name === undefined) return arrays;
  const only = arrays.size === 1 ? [...arrays.values()][0] : undefined;
  const hint = suggestNames(name, arrays.keys());
  return new Map([[name, arrays.get(name) ?? only ?? fail('invalid-input', `it holds no array '${name}'`, { hint })]]);
}

function readNamed(files: CommandFiles, spec: string): Map<string, Tensor> {
  const { name, file } = split(spec);
  if (name === '' || file === '')
    fail('usage', `'${spec}' names no tensor`, { hint: 'It takes the form NAME=FILE.npy, or FILE.npz.' });
  try {
    files.noteInput(file);
    return arraysIn(readFile(file), name);
  } catch (error) {
    throw locate(error, { file });
  }
}

/** `NAME=FILE` is one tensor, and `FILE` is all that it holds, under their names. */
export function readArrays(files: CommandFiles, specs: readonly string[] = []): Map<string, Tensor> {
  const arrays = specs.flatMap((spec) => [...readNamed(files, spec)]);
  if (arrays.filter(([name]) => name === UNNAMED).length > 1)
    fail('usage', 'several arrays have no name', { hint: 'Give each as NAME=FILE.npy.' });
  return new Map(arrays);
}

/** The inputs and outputs of a model or a module. An array with no name is never meant for one that is state. */
export type Ports = Record<'inputs' | 'outputs', readonly { name: string; type: DType; isState: boolean }[]>;

export function portsOf(model: Model): Ports {
  const states = model.stream?.states ?? model.kept ?? [];
  const side = (kind: 'input' | 'output', values: readonly Value[]) =>
    model[`${kind}s`].map(({ name }, i) => ({
      name,
      type: values[i].dtype,
      isState: states.some((state) => state[kind] === i),
    }));
  return { inputs: side('input', model.graph.params), outputs: side('output', model.graph.results) };
}

/** An array with no name is for the one input or output that has no other array. */
export function withPortNames<T>(
  all: Ports,
  side: 'input' | 'output',
  arrays: Iterable<readonly [string, T]>,
): [string, T][] {
  const given = [...arrays];
  const ports = all[`${side}s`].filter(({ isState }) => !isState).map(({ name }) => name);
  const left = ports.filter((port) => !given.some(([name]) => sameName(name, port)));
  return given.map(([name, array]) => {
    if (name !== UNNAMED || ports.some((port) => sameName(port, name))) return [name, array];
    if (left.length === 1) return [left[0], array];
    return fail('usage', `an array has no name, and the model has ${plural(ports.length, side)}`, {
      hint: ['Give it as NAME=FILE.npy, or save it with numpy.savez(FILE, NAME=array).', suggestNames('', ports)],
    });
  });
}

/** NumPy makes float64 and int64 unless told otherwise. So a float may be rounded, and an integer narrowed if it fits. */
function conformed(array: Tensor, wanted: DType): Tensor {
  const isAlike = [isFloat, isInteger].some((isKind) => isKind(array.dtype) && isKind(wanted));
  if (!isAlike || array.dtype === wanted) return array;
  const before = array.values();
  const cast = Tensor.of(wanted, array.dims, before);
  const isExact = () => Array.from(cast.values()).every((value, i) => BigInt(value) === BigInt(before[i]));
  return isFloat(wanted) || isExact() ? cast : array;
}

export function feedsFor(ports: Ports, arrays: ReadonlyMap<string, Tensor>, terminal: Terminal): Feeds {
  const feeds = withPortNames(ports, 'input', arrays).map(([name, array]) => {
    const port = ports.inputs.find((input) => sameName(input.name, name));
    const feed = conformed(array, port?.type ?? array.dtype);
    if (feed !== array) terminal.say(`the input '${name}' is ${array.dtype}, and is read as ${feed.dtype}`, 'note');
    // An array of bytes need not be text.
    return [name, feed.dtype === 'string' && port?.type === 'string' ? feed : toOutput(feed)];
  });
  return Object.fromEntries(feeds);
}
