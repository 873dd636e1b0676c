// Timing in alternating rounds, so that ratios hold on a noisy machine. It runs in Node and in a page.
const WARM_UP_MS = 600;
const ROUND_MS = 40;
const ROUNDS = 9;

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** A timer calls for so many milliseconds, and gives the microseconds that a call takes. */
export const timerFor = (call) => async (duration) => {
  const start = performance.now();
  let calls = 0;
  for (; calls === 0 || performance.now() - start < duration; calls++) {
    const result = call();
    if (result instanceof Promise) await result;
  }
  return (1000 * (performance.now() - start)) / calls;
};

/** `tolerance` is a share of an output's largest magnitude. */
function requireAgreement(ours, theirs, tolerance) {
  for (const [name, { data }] of Object.entries(theirs)) {
    const largest = data.reduce((most, value) => Math.max(most, Math.abs(Number(value))), 0);
    const near = (want, i) => Math.abs(Number(ours[name].data[i]) - Number(want)) <= tolerance * largest;
    if (ours[name].data.length !== data.length || !data.every(near))
      throw new Error(`the output ${name} differs from onnxruntime's`);
  }
}

/** A timer for a session of onnxruntime, once it has given the results that our module gives. */
export async function onnxruntimeTimer(ort, file, { feeds, threads, tolerance }, model, options = {}) {
  const session = await ort.InferenceSession.create(file, {
    intraOpNumThreads: threads,
    logSeverityLevel: 3,
    ...options,
  });
  const tensors = mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
  requireAgreement(await model.run(feeds), await session.run(tensors), tolerance);
  return Object.assign(
    timerFor(() => session.run(tensors)),
    { release: () => session.release() },
  );
}

/** The median of a peer's time over ours, round by round. */
export const ratioOf = (theirs, ours) => median(theirs.map((time, round) => time / ours[round]));

/** Cells for a table: the median of each list of rounds, and from the second on its ratio to the first. */
export const compareRounds = ([ours, ...peers]) => [
  median(ours).toFixed(1),
  ...peers.map((rounds) => `${median(rounds).toFixed(1)} (${ratioOf(rounds, ours).toFixed(2)}x)`),
];

/** Idle threads spin for a while, and would take the cores from the next runtime. */
const SPINNING_MS = 300;

/** The microseconds that each timer gives in each round, by its name. The timers are then released. */
export async function race(timers, threads) {
  const times = mapValues(timers, () => []);
  for (const timer of Object.values(timers)) await timer(WARM_UP_MS);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, timer] of Object.entries(timers)) {
      if (threads > 1) await new Promise((resume) => setTimeout(resume, SPINNING_MS));
      times[name].push(await timer(ROUND_MS));
    }
  }
  for (const timer of Object.values(timers)) await timer.release?.();
  return times;
}
