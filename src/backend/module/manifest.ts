import { CELLS } from '../../compile/memory/header.ts';
import type { Program, ProgramPort } from '../../compile/program.ts';
import * as dim from '../../dim/index.ts';
import { keptAsStreamStates, type Model, type Port } from '../../ir/model.ts';
import type { Manifest, PortLayout } from '../../runtime/manifest.ts';
import { stateLayoutsOf, streamLayoutOf } from './stream-layout.ts';

function layoutOf({ name, dimNames }: Port, { dtype, shape, cell }: ProgramPort): PortLayout {
  const dims = shape.map((extent, axis) => {
    if (typeof extent === 'number') return extent;
    const named = dim.symbolsOf(extent).every((symbol) => dim.asSymbol(symbol)?.name !== undefined);
    return named ? dim.format(extent) : (dimNames?.[axis] ?? '?');
  });
  return { name, type: dtype, dims, cell };
}

export function manifestOf(model: Model, program: Program, build: Pick<Manifest, 'arenaStart' | 'messages'>): Manifest {
  const inputs = program.inputs.map((port, i) => ({
    ...layoutOf(model.inputs[i], port),
    sizeCells: port.shape.map((extent) =>
      typeof extent === 'number' ? 0 : CELLS.firstSize + program.sizes.indexOf(extent),
    ),
  }));
  const outputs = program.outputs.map((port, i) => layoutOf(model.outputs[i], port));
  const ports = { inputs, outputs, shapesKnown: program.shapesKnown };
  const kept = model.kept && stateLayoutsOf(keptAsStreamStates(model), ports);
  return {
    ...ports,
    arenaStart: build.arenaStart,
    messages: build.messages,
    stream: streamLayoutOf(model, ports),
    kept,
  };
}
