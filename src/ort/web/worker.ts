// The worker that compiles for a page. It says that it is ready, and then answers one question at a time.
import type { Compiler } from '../compiler/interface.ts';
import { wasmCompiler } from '../compiler/wasm.ts';
import { type Answer, type Question, sentError, type Task } from './messages.ts';

function perform(compiler: Compiler<unknown>, task: Task) {
  if (task[0] === 'describe') return compiler.describe();
  return task[0] === 'general' ? compiler.general(task[1], task[2]) : compiler.variant(task[1], task[2]);
}

async function answer(compiler: Compiler<unknown>, task: Task): Promise<Answer> {
  try {
    const outcome = await perform(compiler, task);
    if (!('fill' in outcome)) return { result: outcome };
    const { fill, ...result } = outcome;
    const weights = new Uint8Array(result.summary.weightBytes);
    await fill(weights);
    return { result, weights };
  } catch (error) {
    return { error: sentError(error) };
  }
}

function serve(): void {
  let latest: { readonly model: number; readonly compiler: Compiler<unknown> } | undefined;
  self.onmessage = async ({ data: { model, source, task } }: MessageEvent<Question>) => {
    if (latest?.model !== model) latest = { model, compiler: wasmCompiler(source) };
    const reply = await answer(latest.compiler, task);
    postMessage(reply, { transfer: 'weights' in reply && reply.weights ? [reply.weights.buffer] : [] });
  };
  postMessage('ready');
}

serve();
