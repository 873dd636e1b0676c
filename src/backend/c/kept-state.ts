// A model in C that keeps state from one run to the next. The state lies in the context.
import { product } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { KeptState } from '../../ir/model.ts';
import { type Library, type Part, runInterface } from './calls.ts';
import { bodyOf, type CPort, structOf, tensorsStruct } from './ports.ts';
import { typeName } from './types.ts';

/** Statements that fill an array with some bytes, over and over. */
export function filling(array: string, name: string, bytes: Uint8Array = new Uint8Array()): string[] {
  if (bytes.every((byte) => byte === 0)) return [];
  return [
    `static const unsigned char first_${name}[] = {${bytes.join(', ')}};`,
    `for (size_t i = 0; i < sizeof ${array}; i++) ((unsigned char *)${array})[i] = first_${name}[i % ${bytes.length}];`,
  ];
}

export function keptStatePart(library: Library, kept: readonly KeptState[], invoking: string): Part {
  const { prefix, upper } = library;
  const inputs = library.inputs.slice(0, -kept.length);
  const outputs = library.outputs.slice(0, -kept.length);
  const states = kept.map(({ input, output, initial }) => {
    const port = library.inputs[input];
    const next = library.outputs[output];
    const differs = (extent: CPort['dims'][number], axis: number) =>
      typeof extent === 'number' && extent !== initial.dims[axis];
    if (next.dims.length !== initial.rank || next.dims.some(differs))
      fail('unsupported', `the state '${port.name}' changes its shape, and in C a state is a struct`);
    return { port, next, initial, array: `context->state.${port.member}` };
  });
  const copying = (to: string, from: string) => (port: CPort) => [
    `${to}${port.member}.data = ${from}${port.member}.data;`,
    ...port.dims.map((_, axis) => `${to}${port.member}.dims[${axis}] = ${from}${port.member}.dims[${axis}];`),
  ];
  const feeding = [
    ...inputs.flatMap(copying('fed.', 'inputs->')),
    ...states.flatMap(({ port, array }) => [
      `fed.${port.member}.data = ${array};`,
      ...port.dims.map((extent, axis) => `fed.${port.member}.dims[${axis}] = ${extent};`),
    ]),
  ];
  const checking = states.flatMap(({ next, initial }) =>
    initial.dims.map(
      (extent, axis) =>
        `if (made.${next.member}.dims[${axis}] != ${extent}) return refuse(context, ${upper}_WRONG_SHAPE, "a state changes its shape");`,
    ),
  );
  const keeping = states.map(
    ({ next, initial, array }) => `copy(${array}, made.${next.member}.data, ${initial.size} * sizeof *${array});`,
  );
  const members = states.map(
    ({ port, initial }) => `${typeName(port.type)} ${port.member}[${Math.max(product(initial.dims), 1)}];`,
  );
  const reset = `void ${prefix}_reset(${prefix}_context *context)`;
  const remark = '\n   The state moves on with each run that succeeds.';
  const { measure, run, declarations } = runInterface(prefix, inputs, outputs, remark);
  return {
    state: structOf(`${prefix}_state`, ['int32_t started;', ...members]),
    declarations: `${declarations}

/* Goes back to the saved state, from which a new context starts too. */
${reset};`,
    definitions: `${tensorsStruct('Inputs', library.inputs)}

${tensorsStruct('Outputs', library.outputs)}

${invoking}

${reset} {
  memset(&context->state, 0, sizeof context->state);
${bodyOf(states.flatMap(({ port, initial, array }) => filling(array, port.member, initial.bytes())))}  context->state.started = 1;
}

static Inputs with_state(${prefix}_context *context, const ${prefix}_inputs *inputs) {
  Inputs fed;
  (void)inputs;
${bodyOf(feeding)}  return fed;
}

${measure} {
  int32_t cells[CELLS];
  const Inputs fed = with_state(context, inputs);
  return plan(context, &fed, cells);
}

${run} {
  if (!context->state.started) ${prefix}_reset(context);
  const Inputs fed = with_state(context, inputs);
  Outputs made;
  const ${prefix}_status status = invoke(context, &fed, &made);
  if (status != ${upper}_OK) return status;
${bodyOf([...checking, ...keeping, ...outputs.flatMap(copying('outputs->', 'made.'))])}  return ${upper}_OK;
}`,
  };
}
