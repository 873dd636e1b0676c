// Ctrl-C and its kind end a process at once. Work that would leave files behind gets to remove them first.

const INTERRUPTS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** One listener serves all the work that is under way, however much that is. */
const running = new Set<AbortController>();

function interrupt(signal: NodeJS.Signals): void {
  for (const controller of running) controller.abort(signal);
}

/** Aborts `work` on an interrupt, and then ends the process. A signal that the program handles is left to it. */
export async function tidyOnInterrupt<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  for (const signal of INTERRUPTS) if (process.listenerCount(signal) === 0) process.on(signal, interrupt);
  running.add(controller);
  try {
    return await work(controller.signal);
  } finally {
    running.delete(controller);
    if (running.size === 0) for (const signal of INTERRUPTS) process.off(signal, interrupt);
    // Dying by the signal, now that all is tidy, tells a shell to stop its script too.
    if (controller.signal.aborted) process.kill(process.pid, controller.signal.reason);
  }
}
