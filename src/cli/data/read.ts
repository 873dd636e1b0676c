// Reads the files that --input, --expect and --calibrate name.
import { existsSync } from 'node:fs';
import { fail } from '../../base/errors.ts';
import { readFile } from '../../node/read.ts';
import { type Data, dataIn, joinData } from '../../pipelines/data/contents.ts';
import type { CommandFiles } from '../outputs.ts';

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

async function readNamed(files: CommandFiles, spec: string): Promise<Data> {
  const { name, file } = split(spec);
  if (name === '' || file === '')
    fail('usage', `'${spec}' names no tensor`, { hint: 'It takes the form NAME=FILE.npy, or FILE.npz.' });
  files.noteInput(file);
  return dataIn(file, readFile(file), name);
}

/** `NAME=FILE` is one tensor, and `FILE` is all that it holds, under their names. */
export const readData = async (files: CommandFiles, specs: readonly string[] = []): Promise<Data> =>
  joinData(await Promise.all(specs.map((spec) => readNamed(files, spec))));
