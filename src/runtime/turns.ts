/** Runs actions one after another, whether or not the earlier ones fail. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<T>(action: () => T | Promise<T>): Promise<T> {
    const result = this.#last.then(action);
    // It must not keep the result, which may be large.
    this.#last = result.then(
      () => undefined,
      () => undefined,
    );
    return result;
  }
}
