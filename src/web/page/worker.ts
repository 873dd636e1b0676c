import { UnspoolError } from '../../base/errors.ts';
import { oneLine } from '../../base/text.ts';
import { jobsOn } from './jobs.ts';
import { type Call, isUnfetched, type Reply } from './messages.ts';
import type { Request } from './request.ts';
import { type Reporter, Workbench } from './workbench.ts';

const reply = (message: Reply): void => postMessage(message);

const workbench = new Workbench();

function reporterFor({ flags }: Partial<Request>): Reporter {
  let lastStage = '';
  return {
    accept: flags?.accept,
    limits: flags?.limit,
    tell: (notice) => reply({ notice }),
    onWarning: (_, notice) => reply({ notice }),
    // A stage may report thousands of steps.
    onProgress({ stage }) {
      if (stage !== lastStage) reply({ stage });
      lastStage = stage;
    },
  };
}

addEventListener('message', async ({ data: { job, request } }: MessageEvent<Call>) => {
  try {
    reply({ result: await jobsOn(workbench, reporterFor(request))[job](request as Request) });
  } catch (error) {
    if (error instanceof UnspoolError) reply({ failure: error.message });
    else if (isUnfetched(error)) reply({ unfetched: true });
    else
      reply({
        failure: `${oneLine(String(error))}\nThis is a bug in unspool, or the model is too large for a browser.`,
      });
  }
});
