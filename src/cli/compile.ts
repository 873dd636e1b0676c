import { join } from 'node:path';
import type { StorageReport } from '../analysis/storage-error.ts';
import type { COptions } from '../backend/c/files.ts';
import { type Footprint, footprintIn } from '../backend/c/footprint.ts';
import { formatBytes } from '../base/text.ts';
import type { Precision } from '../compile/legalize/precision.ts';
import { toModule } from '../node/compile.ts';
import { type ModulePortOptions, withPortsAsAsked } from '../pipelines/ports.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { obsoleteFiles, withListOfFiles } from './module-folder.ts';
import { type QuantizeFlags, quantizedBy } from './quantize.ts';
import { describeStorage } from './rounding-reports.ts';
import { formatTable } from './terminal.ts';

export interface CompileFlags extends COptions, ModulePortOptions, QuantizeFlags {
  readonly output: string;
  readonly target: 'wasm' | 'native' | 'webgpu' | 'c';
  readonly singleFile?: boolean;
  readonly maxSteps?: number;
  readonly threads?: number | 'auto';
  readonly relaxedSimd?: boolean;
  readonly precision?: Precision;
  readonly storeWeights?: 'float16' | 'int8';
}

function describeFootprint({ weights, workspace }: Footprint): string[] {
  const ram =
    workspace === undefined
      ? "a workspace that depends on the inputs' shapes"
      : `${formatBytes(workspace)} of workspace`;
  return [
    'it takes',
    ...formatTable([
      ['flash', `${formatBytes(weights)} of weights, and the code`],
      ['RAM', `${ram}, and the inputs, any state and the stack`],
    ]),
  ];
}

export async function compile(invocation: Invocation<CompileFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  let storage: StorageReport | undefined;
  const onStorage = (report: StorageReport) => {
    storage = report;
  };
  const { model, quantization } = await quantizedBy(invocation, await loadModel(invocation), 'compiled');
  const module = await toModule(withPortsAsAsked(model, flags), {
    ...flags,
    ...callOptionsFor(invocation),
    onStorage,
  });
  const contents = new Map([...withListOfFiles(module)].map(([name, content]) => [join(flags.output, name), content]));
  await invocation.files.write(contents, obsoleteFiles(flags.output, module));
  const files = [...contents].map(([path, content]) => ({ path, bytes: content.length }));
  terminal.say(['wrote', ...formatTable(files.map(({ path, bytes }) => [path, formatBytes(bytes)]))]);
  if (storage) terminal.say(describeStorage(storage));
  const header = module.get('model.h');
  const footprint = typeof header === 'string' ? footprintIn(header) : undefined;
  if (footprint) terminal.say(describeFootprint(footprint));
  terminal.result({ target: flags.target, quantization, storage, footprint, files });
}
