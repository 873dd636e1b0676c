// A module that `compile` wrote, for `verify` to run as it is.

import { existsSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Module } from '../analysis/verify/pairs.ts';
import { streamIn } from '../analysis/verify/pairs.ts';
import { type ErrorCode, fail, isError } from '../base/errors.ts';
import { openPathOrSource } from '../node/load.ts';
import { sharedDevice } from '../node/webgpu.ts';
import { type Ports, timed } from '../pipelines/data/ports.ts';
import { hasModels } from '../pipelines/read/discover.ts';

const SCRIPT = 'model.mjs';

/** A script that came along with a model is never run. */
async function scriptAt(path: string): Promise<string | undefined> {
  if (basename(path) === SCRIPT && existsSync(path)) return path;
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const isCompiled = [SCRIPT, 'model.h'].some((name) => existsSync(join(path, name)));
  if (!isCompiled || (await hasModels(await openPathOrSource(path)))) return undefined;
  if (existsSync(join(path, SCRIPT))) return join(path, SCRIPT);
  return fail('unsupported', 'this is a C library, which only a program of yours can run', {
    file: path,
    hint: 'Verify its source with --engine native, which builds the same kernels as C.',
  });
}

/** A module has an error class of its own, whose errors become ours. */
export async function withOwnErrors<T>(file: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { name, code, message } = error as Error & { code: ErrorCode };
    if (name === 'UnspoolError' && !isError(error, code)) fail(code, message, { file, cause: error });
    throw error;
  }
}

/** Loads the module at a path, if that is a compiled folder or its script. */
export async function moduleAt(path: string): Promise<Module | undefined> {
  const script = await scriptAt(path);
  if (!script) return undefined;
  const { load, loadSync } = await import(pathToFileURL(resolve(script)).href);
  if (typeof load !== 'function') fail('unknown-format', 'this is no module that unspool compiled', { file: script });
  // Only a module for a GPU cannot be loaded at once.
  const device = loadSync ? undefined : await sharedDevice();
  return withOwnErrors(script, () => load({ device }));
}

export function portsOfModule(module: Module): Ports {
  const stream = streamIn(module);
  const side = (kind: keyof Ports) =>
    module[kind].map((port) => {
      const pushed = stream?.[kind]?.find(({ name }) => name === port.name);
      return timed({ ...port, isState: stream !== undefined && !pushed }, pushed?.timeAxis);
    });
  return { inputs: side('inputs'), outputs: side('outputs') };
}
