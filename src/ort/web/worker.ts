// The worker that compiles for a page. It says that it is ready, and then answers one question at a time.
import { sourceOf } from '../../base/bytes.ts';
import { wasmCompiler } from '../compiler/wasm.ts';
import { type Answer, type Question, sentError } from './messages.ts';

function perform({ label, model, external, task }: Question) {
  const compiler = wasmCompiler({ label, content: sourceOf(model) });
  if (task[0] === 'describe') return compiler.describe();
  const job = { options: task[1], files: new Map(external.map(([path, bytes]) => [path, sourceOf(bytes)])) };
  return task[0] === 'general' ? compiler.general(job, task[2]) : compiler.variant(job, task[2]);
}

async function answer(question: Question): Promise<Answer> {
  try {
    const outcome = await perform(question);
    if (question.task[0] === 'describe') return { result: outcome, model: question.model };
    if (!('fill' in outcome)) return { result: outcome };
    const { fill, ...result } = outcome;
    const weights = new Uint8Array(result.summary.weightBytes);
    await fill(weights);
    return { result, weights };
  } catch (error) {
    return { error: sentError(error) };
  }
}

self.onmessage = async ({ data }: MessageEvent<Question>) => {
  const reply = await answer(data);
  const large = 'error' in reply ? undefined : (reply.weights ?? reply.model);
  postMessage(reply, { transfer: large ? [large.buffer] : [] });
};
postMessage('ready');
