// Timing in alternating rounds, so that ratios hold on a noisy machine. It runs in Node and in a page.
const [WARM_UP_MS, ROUND_MS, ROUNDS] = [600, 40, 9];

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

async function microseconds(call, duration) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < duration; calls++) {
    const result = call();
    if (result instanceof Promise) await result;
  }
  return (1000 * (performance.now() - start)) / calls;
}

export function requireAgreement(ours, theirs) {
  for (const [name, { data }] of Object.entries(theirs)) {
    const near = (want, i) =>
      Math.abs(Number(ours[name].data[i]) - Number(want)) <= 1e-3 * (1 + Math.abs(Number(want)));
    if (!data.every(near)) throw new Error(`the output ${name} differs from onnxruntime's`);
  }
}

/** Cells for a table: the median of each list of rounds, and from the second on its ratio to the first. */
export function compareRounds([ours, ...peers]) {
  const ratio = (rounds) => median(rounds.map((time, round) => time / ours[round]));
  return [
    median(ours).toFixed(1),
    ...peers.map((rounds) => `${median(rounds).toFixed(1)} (${ratio(rounds).toFixed(2)}x)`),
  ];
}

/** The microseconds that each function takes, in each round. */
export async function race(calls) {
  for (const call of calls) await microseconds(call, WARM_UP_MS);
  const times = calls.map(() => []);
  for (let round = 0; round < ROUNDS; round++)
    for (const [i, call] of calls.entries()) times[i].push(await microseconds(call, ROUND_MS));
  return times;
}
