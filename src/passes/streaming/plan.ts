// Working out the plan of a stream.
import { range } from '../../base/arrays.ts';
import type { StreamPlan, StreamState } from '../../ir/stream.ts';

/** More positions than any call takes, in whole steps. */
export const endless = (step: number): number => step * Math.floor((2 ** 31 - 1) / step);

/** The stream in which each push is one call of the model. */
export function callByCall(states: readonly StreamState[], outputCount: number): StreamPlan {
  const outputs = range(outputCount).filter((i) => !states.some(({ output }) => output === i));
  return {
    states,
    inputs: [],
    outputs: outputs.map((output) => ({ output, kind: 'latest', skip: 0 })),
    latency: 0,
    delay: 0,
  };
}

type Lag = Pick<StreamPlan, 'latency' | 'delay'>;

export function lagOf({ inputs, outputs, stepsPerCall = 1 }: Omit<StreamPlan, 'states' | keyof Lag>): Lag {
  if (inputs.length === 0) return { latency: 0, delay: 0 };
  const [{ step, window }] = inputs;
  // What a frame repeats of the one before comes out late in a sum.
  const delays = outputs.map(({ kind }) => (kind === 'summed' ? window - step : 0));
  const lags = outputs.map((output, i) => {
    const idle = output.kind === 'stacked' ? 0 : Math.floor(output.skip / ('step' in output ? output.step : 1));
    return idle * step + delays[i];
  });
  return { latency: Math.max(0, ...lags) + stepsPerCall * step - 1, delay: Math.max(0, ...delays) };
}
