import { fail, isError } from '../../base/errors.ts';
import { findNativeBackend } from '../../node/compile.ts';
import { readFile } from '../../node/read.ts';
import { build } from '../../pipelines/compile.ts';
import type { Compiler, ModelSource } from './interface.ts';
import { type Emit, ModelCompiler } from './model.ts';

/** The lack of a C compiler is no obstacle in the model, which would then be interpreted. */
function failOnToolchain(cause: unknown): never {
  if (!isError(cause, 'unsupported')) throw cause;
  const hint = 'Install one and name it in CC, or import unspool/ort, which needs none.';
  return fail('io', 'unspool/ort/native needs a C compiler that works, on Linux or macOS', { hint, cause });
}

/** Its code is the name of the addon's export. */
const emit: Emit<string> = async (model, { threads }) => {
  const options = { target: 'native', threads } as const;
  const { backend, addonOf } = await findNativeBackend(options, false).catch(failOnToolchain);
  const { manifest, source, weights } = build(model, backend, options);
  const { path, entry } = await addonOf(source);
  return { manifest, code: entry, binary: new Uint8Array(readFile(path)), weights };
};

export const nativeCompiler = (source: ModelSource): Compiler<string> => new ModelCompiler(source, emit);
