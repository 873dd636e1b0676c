// A stream in C: a struct of a fixed size for its state, and a function that takes one step.
import { product } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { cloneRegion } from '../../ir/edit.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import type { StreamOutput, StreamPlan, StreamState, TimedInput } from '../../ir/stream.ts';
import { tensorType } from '../../ir/types.ts';
import { isHalf } from '../../kernel/half.ts';
import type { Library, Part } from './calls.ts';
import { bodyOf, type CPort, shapeCheck, structOf, tensorsStruct } from './ports.ts';
import { typeName } from './types.ts';

const NOT_FIXED = { hint: 'Compile it without the streaming options, and pass its state by hand.' };

/** The model at the shapes of one step. A size that is still open, such as the batch, becomes 1. */
export function atOneStep(model: Model): Model {
  if (!model.stream) return model;
  const { states, inputs, stepsPerCall = 1 } = model.stream;
  const graph = cloneRegion(model.graph);
  const shapes = graph.params.map(({ shape }) => shape.map((extent) => (typeof extent === 'number' ? extent : 1)));
  for (const { input, axis, step, window } of inputs) shapes[input][axis] = window + (stepsPerCall - 1) * step;
  for (const { input, shape } of states)
    shapes[input] = shape.map((extent) => (typeof extent === 'number' ? extent : shapes[extent.input][extent.axis]));
  inferRegion(
    graph,
    graph.params.map(({ dtype }, i) => tensorType(dtype, shapes[i])),
  );
  return { ...model, graph };
}

function fixedDims({ name, dims }: CPort): number[] {
  if (dims.some((extent) => typeof extent !== 'number'))
    fail('unsupported', `the shape of '${name}' depends on data, and a stream in C keeps only fixed ones`, NOT_FIXED);
  return dims as number[];
}

/** What each port adds to the struct and to the functions. */
class StreamWriter {
  readonly members = ['uint64_t steps;'];
  readonly resetting: string[] = [];
  readonly before: string[] = [];
  readonly after: string[] = [];
  readonly #steps: number;

  constructor(stepsPerCall: number) {
    this.#steps = stepsPerCall;
  }

  state({ initial }: StreamState, input: CPort, output: CPort): void {
    if (`${input.dims}` !== `${output.dims}`)
      fail('unsupported', `the state '${input.name}' changes its shape, and in C a state is a struct`, NOT_FIXED);
    const kept = this.#keep('in', input);
    const bytes = initial?.bytes() ?? [];
    if (bytes.some((byte) => byte !== 0))
      this.resetting.push(
        `static const unsigned char first_${input.member}[] = {${bytes.join(', ')}};`,
        `for (size_t i = 0; i < sizeof ${kept}; i++) ((unsigned char *)${kept})[i] = first_${input.member}[i % ${bytes.length}];`,
      );
    this.feed(input, kept);
    this.after.push(`copy(${kept}, made.${output.member}.data, ${product(fixedDims(input))} * sizeof *${kept});`);
  }

  feed({ member, dims }: CPort, data: string): void {
    this.before.push(
      `fed.${member}.data = ${data};`,
      ...dims.map((extent, axis) => `fed.${member}.dims[${axis}] = ${extent};`),
    );
  }

  /** The new positions go at the window's end. It slides only after the call, so that a step which fails can be tried again. */
  window(port: CPort, { axis, step, window }: TimedInput): void {
    const { rows, row, inner } = rowsOf(port, axis);
    const [kept, old] = [this.#keep('in', port), (window - step) * inner];
    const [eachRow, start] = [`for (size_t i = 0; i < ${rows}; i++)`, `${kept} + i * ${row}`];
    this.before.push(
      eachRow,
      `  memcpy(${start} + ${old}, inputs->${port.member}.data + i * ${row - old}, ${row - old} * sizeof *${kept});`,
    );
    this.after.push(eachRow, `  memmove(${start}, ${start} + ${row - old}, ${old} * sizeof *${kept});`);
    this.feed(port, kept);
  }

  /** Gives the port as a step's caller sees it. */
  output(port: CPort, timing: StreamOutput): CPort {
    const [made, given] = [`made.${port.member}`, `outputs->${port.member}`];
    this.after.push(
      `${given}.data = ${made}.data;`,
      ...port.dims.map((_, axis) => `${given}.dims[${axis}] = ${made}.dims[${axis}];`),
    );
    if (timing.kind === 'latest' && timing.skip > 0)
      this.after.push(`if (state->steps + ${this.#steps} <= ${timing.skip}) ${given}.data = NULL;`);
    if (timing.kind === 'latest' || timing.kind === 'stacked' || (timing.kind === 'joined' && timing.skip === 0))
      return port;

    const { axis, step, skip } = timing;
    const { rows, row, inner } = rowsOf(port, axis);
    const length = step * this.#steps;
    const source = timing.kind === 'summed' ? this.#sum(port, axis, length) : `${made}.data`;
    const kept = this.#keep('out', { ...port, dims: port.dims.with(axis, length) });
    const count = `count_${port.member}`;
    this.after.push(
      `const size_t ${count} = past(state->steps * ${step} + ${length}, ${skip}, ${length});`,
      `for (size_t i = 0; i < ${rows}; i++)`,
      `  copy(${kept} + i * ${count} * ${inner}, ${source} + i * ${row} + (${length} - ${count}) * ${inner}, ${count} * ${inner} * sizeof *${kept});`,
      `${given}.data = ${kept};`,
      `${given}.dims[${axis}] = (int32_t)${count};`,
    );
    return { ...port, dims: port.dims.with(axis, skip > 0 ? `up to ${length}` : length) };
  }

  /** Drops the positions that the last step completed, and adds this step's result. */
  #sum(port: CPort, axis: number, length: number): string {
    if (isHalf(port.type)) fail('unsupported', `C cannot sum the ${port.type} of '${port.name}'`);
    const { rows, row, inner } = rowsOf(port, axis);
    const [kept, hop] = [this.#keep('sum', port), length * inner];
    this.after.push(
      `for (size_t i = 0; i < ${rows * row}; i++)`,
      `  ${kept}[i] = (i % ${row} + ${hop} < ${row} ? ${kept}[i + ${hop}] : 0) + made.${port.member}.data[i];`,
    );
    return kept;
  }

  #keep(role: string, port: CPort): string {
    this.members.push(`${typeName(port.type)} ${role}_${port.member}[${Math.max(product(fixedDims(port)), 1)}];`);
    return `state->${role}_${port.member}`;
  }
}

/** A tensor as rows that each start at position 0 of an axis, in elements. */
function rowsOf(port: CPort, axis: number): { rows: number; row: number; inner: number } {
  const dims = fixedDims(port);
  return { rows: product(dims.slice(0, axis)), row: product(dims.slice(axis)), inner: product(dims.slice(axis + 1)) };
}

export function streamPart(library: Library, plan: StreamPlan, invoking: string): Part {
  const { prefix, upper } = library;
  const { stepsPerCall = 1 } = plan;
  const writer = new StreamWriter(stepsPerCall);
  const inputs = library.inputs.flatMap((port, i) => {
    if (plan.states.some(({ input }) => input === i)) return [];
    const timed = plan.inputs.find(({ input }) => input === i);
    if (timed && timed.window > timed.step) writer.window(port, timed);
    else writer.feed(port, `inputs->${port.member}.data`);
    return timed ? { ...port, dims: port.dims.with(timed.axis, timed.step * stepsPerCall) } : port;
  });
  for (const state of plan.states) writer.state(state, library.inputs[state.input], library.outputs[state.output]);
  const outputs = plan.outputs.map((timing) => writer.output(library.outputs[timing.output], timing));
  const checks = inputs.flatMap((port) =>
    shapeCheck(
      port,
      port.dims.map((extent, axis) => `inputs->${port.member}.dims[${axis}] == ${extent}`),
      upper,
    ),
  );
  const reset = `void ${prefix}_reset(${prefix}_state *state)`;
  const step = `${prefix}_status ${prefix}_step(${prefix}_context *context, ${prefix}_state *state, const ${prefix}_inputs *inputs, ${prefix}_outputs *outputs)`;
  return {
    declarations: `/* How many positions of the input go in before anything comes out. To get the last results, feed zeros. */
#define ${upper}_LATENCY ${plan.latency}

/* All that a stream remembers. It holds no pointer, so it may be copied. */
${structOf(`${prefix}_state`, writer.members)}

${tensorsStruct(`${prefix}_inputs`, inputs)}

${tensorsStruct(`${prefix}_outputs`, outputs)}

/* Starts a stream. Call it before the first step. */
${reset};

/* Takes the new input of one step. The outputs are good until the workspace or the state is used again.
   Early in a stream an output may be short on its time axis, or, where it has none, have no data. */
${step};`,
    definitions: `${tensorsStruct('Inputs', library.inputs)}

${tensorsStruct('Outputs', library.outputs)}

${invoking}

/* How many of the positions just before \`end\` lie past those that are skipped. */
INLINE size_t past(uint64_t end, uint64_t skip, size_t most) {
  return end <= skip ? 0 : end - skip < most ? (size_t)(end - skip) : most;
}

${reset} {
  memset(state, 0, sizeof *state);
${bodyOf(writer.resetting)}}

${step} {
  Inputs fed;
  Outputs made;
  (void)inputs, (void)outputs;
${bodyOf([...checks, ...writer.before])}  const ${prefix}_status status = invoke(context, &fed, &made);
  if (status != ${upper}_OK) return status;
${bodyOf(writer.after)}  state->steps += ${stepsPerCall};
  return ${upper}_OK;
}`,
  };
}
