import type { Program, ProgramPort } from '../../compile/program.ts';
import * as dim from '../../dim/index.ts';
import type { Model, Port } from '../../ir/model.ts';
import { CELLS } from '../../runtime/header.ts';
import type { Manifest, PortLayout } from '../../runtime/manifest.ts';
import { portOf } from './port.ts';
import { stateAndStreamOf } from './signature.ts';

function layoutOf({ name, dimNames, shapeOf }: Port, { dtype, shape, cell, baseCell }: ProgramPort): PortLayout {
  const dims = shape.map((extent, axis) => {
    if (typeof extent === 'number') return extent;
    const named = dim.symbolsOf(extent).every((symbol) => dim.asSymbol(symbol)?.name !== undefined);
    return named ? dim.format(extent) : (dimNames?.[axis] ?? '?');
  });
  return { ...portOf({ name, type: dtype, dims }), cell, baseCell, shapeOf };
}

export function manifestOf(
  model: Model,
  program: Program,
  build: Pick<Manifest, 'headerStart' | 'messages'>,
): Manifest {
  const inputs = program.inputs.map((port, i) => ({
    ...layoutOf(model.inputs[i], port),
    sizeCells: port.shape.map((extent) =>
      typeof extent === 'number' ? 0 : CELLS.firstSize + program.sizes.indexOf(extent),
    ),
  }));
  const outputs = program.outputs.map((port, i) => layoutOf(model.outputs[i], port));
  const { shapesKnown, stateCells, cacheCells, strings } = program;
  const { headerStart, messages } = build;
  return {
    inputs,
    outputs,
    shapesKnown,
    headerStart,
    messages,
    stateCells,
    cacheCells,
    strings,
    ...stateAndStreamOf(model),
  };
}
