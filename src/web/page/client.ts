// The page's end of the worker.
import type { Jobs, Request } from './jobs.ts';

export interface Call {
  readonly job: keyof Jobs;
  readonly request: Request;
}

export type Reply = { readonly stage: string } | { readonly result: unknown } | { readonly failure: string };

/** A worker that starts from a blob is bound by the page's policy. One that starts from a URL would have none. */
const STARTER = URL.createObjectURL(
  new Blob([`import ${JSON.stringify(new URL('worker.js', document.baseURI))};`], { type: 'text/javascript' }),
);

export class Client {
  #worker = new Worker(STARTER, { type: 'module' });
  #abandon?: () => void;

  /** Takes the place of any job that is under way. Gives nothing if it is cancelled. */
  async call<Job extends keyof Jobs>(
    job: Job,
    request: Request,
    onStage: (stage: string) => void,
  ): Promise<Awaited<ReturnType<Jobs[Job]>> | undefined> {
    this.cancel();
    const reply = await new Promise<Exclude<Reply, { stage: string }> | undefined>((resolve) => {
      const finish = (last?: Exclude<Reply, { stage: string }>) => {
        this.#abandon = undefined;
        resolve(last);
      };
      this.#abandon = finish;
      this.#worker.onmessage = ({ data }: MessageEvent<Reply>) =>
        'stage' in data ? onStage(data.stage) : finish(data);
      this.#worker.onerror = ({ message }) => finish({ failure: message ?? 'The worker could not be started.' });
      this.#worker.postMessage({ job, request } satisfies Call);
    });
    if (reply && 'failure' in reply) throw new Error(reply.failure);
    return reply?.result as Awaited<ReturnType<Jobs[Job]>> | undefined;
  }

  /** The work is synchronous and would hear no message, so the worker is replaced. */
  cancel(): void {
    if (!this.#abandon) return;
    this.#abandon();
    this.#worker.terminate();
    this.#worker = new Worker(STARTER, { type: 'module' });
  }
}
