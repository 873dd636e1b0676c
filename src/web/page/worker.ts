import { UnspoolError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import type { Progress } from '../../pipelines/options.ts';
import type { Call, Reply } from './client.ts';
import { jobs } from './jobs.ts';

const reply = (message: Reply): void => postMessage(message);

let lastStage = '';

/** A stage may report thousands of steps. */
function onProgress({ stage }: Progress): void {
  if (stage !== lastStage) reply({ stage });
  lastStage = stage;
}

addEventListener('message', async ({ data: { job, request } }: MessageEvent<Call>) => {
  lastStage = '';
  try {
    reply({ result: await jobs[job](request, { onProgress }) });
  } catch (error) {
    reply({
      failure:
        error instanceof UnspoolError
          ? error.message
          : `${oneLine(String(error))}\nThis is a bug in unspool, or the model is too large for a browser.`,
    });
  }
});
