import { UnspoolError } from '../../base/errors.ts';
import type { Call, Reply } from './client.ts';
import { jobs } from './jobs.ts';

const reply = (message: Reply): void => postMessage(message);

addEventListener('message', async ({ data: { job, request } }: MessageEvent<Call>) => {
  try {
    reply({ result: await jobs[job](request, { onProgress: ({ stage }) => reply({ stage }) }) });
  } catch (error) {
    const isOurs = error instanceof UnspoolError;
    reply({
      failure: isOurs ? error.message : `${error}\nThis is a bug in unspool, or the model is too large for a browser.`,
    });
  }
});
