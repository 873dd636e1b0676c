// The page's end of the worker.
import type { Jobs, ResultOf } from './jobs.ts';
import type { Call, Remark, Reply } from './messages.ts';

/** A worker that starts from a blob is bound by the page's policy. One that starts from a URL would have none. */
const STARTER = URL.createObjectURL(
  new Blob([`import ${JSON.stringify(new URL('worker.js', document.baseURI))};`], { type: 'text/javascript' }),
);

/** The page could not fetch a part of itself. */
export class Unfetched extends Error {
  override message =
    'The page could not fetch a part of itself: its server has stopped, or cannot be reached. Your files and options are still here, so try again once it is back.';
}

export class Client {
  #worker?: Worker;
  /** Hears the worker for as long as a job is under way. A cancel is no reply. */
  #listener?: (reply?: Reply) => void;
  readonly #onStage: (stage: string | undefined) => void;

  /** `onStage` hears of each stage of a job, and of none once there is no job. */
  constructor(onStage: (stage: string | undefined) => void) {
    this.#onStage = onStage;
    this.#start();
  }

  /** Takes the place of any job that is under way. Gives nothing if it is cancelled. */
  call<Job extends keyof Jobs>(
    job: Job,
    request: Parameters<Jobs[Job]>[0],
  ): Promise<{ result: ResultOf<Job>; notices: Remark[] } | undefined> {
    this.cancel();
    this.#onStage('starting');
    const notices: Remark[] = [];
    return new Promise((resolve, reject) => {
      this.#listener = (reply) => {
        if (reply && 'stage' in reply) return this.#onStage(reply.stage);
        if (reply && 'notice' in reply) return void notices.push(reply.notice);
        this.#listener = undefined;
        this.#onStage(undefined);
        if (!reply) resolve(undefined);
        else if ('result' in reply) resolve({ result: reply.result as ResultOf<Job>, notices });
        else reject('failure' in reply ? new Error(reply.failure) : new Unfetched());
      };
      (this.#worker ?? this.#start()).postMessage({ job, request } satisfies Call);
    });
  }

  /** The work is synchronous and would hear no message, so the worker is replaced. */
  cancel(): void {
    if (!this.#listener) return;
    this.#listener();
    this.#start();
  }

  #start(): Worker {
    this.#worker?.terminate();
    const worker = new Worker(STARTER, { type: 'module' });
    const hear = (reply: Reply) => {
      if (worker !== this.#worker) return;
      // A worker never tries again to import what it once could not.
      if ('unfetched' in reply) {
        worker.terminate();
        this.#worker = undefined;
      }
      this.#listener?.(reply);
    };
    worker.onmessage = ({ data }) => hear(data);
    worker.onerror = ({ message }) =>
      hear(message && !/import|fetch/i.test(message) ? { failure: message } : { unfetched: true });
    this.#worker = worker;
    return worker;
  }
}
