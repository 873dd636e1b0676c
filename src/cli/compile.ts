import { join } from 'node:path';
import { formatBytes } from '../base/text.ts';
import { toModule } from '../node/compile.ts';
import type { COptions } from '../target/c/files.ts';
import { callOptionsFor, type Invocation, loadModel } from './invocation.ts';
import { writeOutputs } from './outputs.ts';
import { formatTable } from './terminal.ts';

export interface CompileFlags extends COptions {
  readonly output: string;
  readonly target: 'wasm' | 'native' | 'c';
  readonly singleFile?: boolean;
  readonly maxSteps?: number;
  readonly threads?: number;
  readonly relaxedSimd?: boolean;
}

export async function compile(invocation: Invocation<CompileFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const onWarning = (message: string) => terminal.say(message, 'warning');
  const module = await toModule(await loadModel(invocation), { ...flags, ...callOptionsFor(invocation), onWarning });
  const contents = new Map([...module].map(([name, content]) => [join(flags.output, name), content]));
  await writeOutputs(contents);
  const files = [...contents].map(([path, content]) => ({ path, bytes: Buffer.byteLength(content) }));
  terminal.say(`wrote\n${formatTable(files.map(({ path, bytes }) => [path, formatBytes(bytes)]))}`);
  terminal.result({ target: flags.target, files });
}
