// An output whose rank varies leaves compiled code as two: its elements in a row, and its shape.
import { fillOutput } from './feeds.ts';
import type { Manifest } from './manifest.ts';
import type { Runner } from './runner.ts';
import type { Inputs } from './tensors.ts';

export function withOpenRanks({ outputs: ports }: Manifest, runner: Runner): Runner {
  function run(feeds: Inputs) {
    const results = runner.run(feeds);
    for (const { name, shapeOf } of ports) {
      if (shapeOf === undefined) continue;
      results[shapeOf].dims = Array.from(results[name].data as ArrayLike<bigint>, Number);
      delete results[name];
    }
    return results;
  }
  const own = ports.filter(({ shapeOf }) => shapeOf === undefined);
  return {
    inputs: runner.inputs,
    outputs: runner.outputs.slice(0, own.length),
    run(feeds, targets) {
      const results = run(feeds);
      if (targets)
        for (const port of own) fillOutput(port, targets[port.name], results[port.name].data, results[port.name].dims);
      return targets ?? results;
    },
    outputShapes: (feeds) => Object.fromEntries(Object.entries(run(feeds)).map(([name, { dims }]) => [name, dims])),
    reset: runner.reset,
    dispose: runner.dispose,
  };
}

export const hasOpenRanks = ({ outputs }: Manifest): boolean => outputs.some(({ shapeOf }) => shapeOf !== undefined);
