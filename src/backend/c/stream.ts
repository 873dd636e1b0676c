// A stream in C: a struct of a fixed size for its state, and a function that takes one step.
import { product } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import * as dim from '../../dim/index.ts';
import { cloneRegion } from '../../ir/edit.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import type { StreamOutput, StreamPlan, StreamState, TimedInput } from '../../ir/stream.ts';
import { tensorType } from '../../ir/types.ts';
import { isHalf } from '../../loop-ir/math/half.ts';
import type { Library, Part } from './calls.ts';
import { filling } from './kept-state.ts';
import { bodyOf, type CPort, shapeCheck, structOf, tensorsStruct } from './ports.ts';
import { stringLiteral, typeName } from './types.ts';

const NOT_FIXED = { hint: 'Compile it without the streaming options, and pass its state by hand.' };

/** Whether an axis of a state starts empty, and grows. */
const growsAlong = ({ shape, grows }: StreamState, axis: number): boolean => grows && shape[axis] === 0;

/** The model at the shapes of one step. A size that is still open, such as the batch, becomes 1 unless it grows. */
export function atOneStep(model: Model): Model {
  if (!model.stream) return model;
  const { states, inputs, stepsPerCall = 1 } = model.stream;
  const graph = cloneRegion(model.graph);
  const shapes = graph.params.map(({ shape }) =>
    shape.map((extent): dim.Dim => (typeof extent === 'number' ? extent : 1)),
  );
  for (const { input, axis, step, window } of inputs) shapes[input][axis] = window + (stepsPerCall - 1) * step;
  for (const state of states)
    shapes[state.input] = state.shape.map((extent, axis) => {
      if (growsAlong(state, axis)) return graph.params[state.input].shape[axis];
      return typeof extent === 'number' ? extent : dim.mul(shapes[extent.input][extent.axis], extent.times ?? 1);
    });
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

/** An output with no time axis counts in steps. */
const paceOf = (output: StreamOutput): { step: number; tail: number } => ({
  step: 'step' in output ? output.step : 1,
  tail: ('tail' in output && output.tail) || 0,
});

/** The steps that `flush` takes after the last of the input. */
const stepsPastEnd = ({ outputs }: StreamPlan): number =>
  Math.max(0, ...outputs.map(paceOf).map(({ step, tail }) => Math.ceil(tail / step)));

/** What each port adds to the struct and to the functions. */
class StreamWriter {
  readonly members = ['uint64_t steps, last;', 'uint32_t ends, remainder;'];
  readonly resetting: string[] = [];
  /** What points `fed` at the data, and what gives it its dims. One that grows is the capacity, until `growing`. */
  readonly before: string[] = [];
  readonly sizing: string[] = [];
  readonly growing: string[] = [];
  /** What checks that a call's results fit the state, and what then moves them there. */
  readonly checking: string[] = [];
  readonly carrying: string[] = [];
  readonly after: string[] = [];
  readonly #library: Library;
  readonly #steps: number;
  /** Whether a step that is taken after the end is told may give more than belongs to the sequence. */
  readonly #overruns: boolean;

  constructor(library: Library, plan: StreamPlan) {
    this.#library = library;
    if (plan.priming) this.members.push('uint32_t primed;');
    this.#steps = plan.stepsPerCall ?? 1;
    this.#overruns = this.#steps > 1 || stepsPastEnd(plan) > 0 || plan.outputs.some(({ remainders }) => remainders);
  }

  state(state: StreamState, input: CPort, output: CPort): void {
    const open = input.dims.flatMap((extent, axis) => (growsAlong(state, axis) && extent !== 0 ? axis : []));
    if (input.dims.some((extent, axis) => !open.includes(axis) && extent !== output.dims[axis]))
      fail('unsupported', `the state '${input.name}' changes its shape, and in C a state is a struct`, NOT_FIXED);
    const dims = input.dims.map((extent, axis) => (open.includes(axis) ? this.#capacityFor(input) : extent));
    const kept = this.#keep('in', { ...input, dims });
    this.resetting.push(...filling(kept, input.member, state.initial?.bytes()));
    this.feed({ ...input, dims }, kept);
    const lengths = open.map((axis) => this.#length(input, output, axis));
    const fixed = product(fixedDims({ ...input, dims: dims.filter((_, axis) => !open.includes(axis)) }));
    this.carrying.push(
      `copy(${kept}, made.${output.member}.data, ${[`sizeof *${kept}`, fixed, ...lengths].join(' * ')});`,
    );
  }

  #capacityFor({ name }: CPort): number {
    return (
      this.#library.capacity ??
      fail('usage', `the state '${name}' grows, and in C a state is a struct of a fixed size`, {
        hint: `Say how many positions it must hold, with ${option('capacity', 1024)}.`,
      })
    );
  }

  /** Keeps the length of an axis that grows, and gives its place in the struct. */
  #length(input: CPort, output: CPort, axis: number): string {
    const { upper } = this.#library;
    const member = `length${axis}_${input.member}`;
    const made = `made.${output.member}.dims[${axis}]`;
    const message = stringLiteral(`the state '${input.name}' is full`);
    this.members.push(`int32_t ${member};`);
    this.growing.push(`fed.${input.member}.dims[${axis}] = state->${member};`);
    this.checking.push(`if (${made} > ${upper}_CAPACITY) return refuse(context, ${upper}_FAILED, ${message});`);
    this.carrying.push(`state->${member} = ${made};`);
    return `state->${member}`;
  }

  feed({ member, dims }: CPort, data: string): void {
    this.before.push(`fed.${member}.data = ${data};`);
    this.sizing.push(...dims.map((extent, axis) => `fed.${member}.dims[${axis}] = ${extent};`));
  }

  /** The new positions go at the window's end. It slides only after the call, so that a step which fails can be tried again. */
  window(port: CPort, { axis, step, window }: TimedInput): void {
    const { rows, row, inner } = rowsOf(port, axis);
    const kept = this.#keep('in', port);
    const old = (window - step) * inner;
    const eachRow = `for (size_t i = 0; i < ${rows}; i++)`;
    const start = `${kept} + i * ${row}`;
    this.before.push(
      eachRow,
      `  memcpy(${start} + ${old}, inputs->${port.member}.data + i * ${row - old}, ${row - old} * sizeof *${kept});`,
    );
    this.after.push(eachRow, `  memmove(${start}, ${start} + ${row - old}, ${old} * sizeof *${kept});`);
    this.feed(port, kept);
  }

  /** Gives the port as a step's caller sees it. */
  output(port: CPort, timing: StreamOutput): CPort {
    const made = `made.${port.member}`;
    const given = `outputs->${port.member}`;
    this.after.push(
      `${given}.data = ${made}.data;`,
      ...port.dims.map((_, axis) => `${given}.dims[${axis}] = ${made}.dims[${axis}];`),
    );
    if (timing.kind === 'latest' && timing.skip > 0)
      this.after.push(`if (state->steps + ${this.#steps} <= ${timing.skip}) ${given}.data = NULL;`);
    if (timing.kind === 'latest' || timing.kind === 'stacked') {
      if (this.#overruns) this.after.push(`if (state->steps >= ${this.#endOf(port, timing)}) ${given}.data = NULL;`);
      return port;
    }
    const { axis, step, skip } = timing;
    const mayBeShort = skip > 0 || this.#overruns;
    if (timing.kind === 'joined' && !mayBeShort) return port;

    const { rows, row, inner } = rowsOf(port, axis);
    const length = step * this.#steps;
    const source = timing.kind === 'summed' ? this.#sum(port, axis, length) : `${made}.data`;
    const kept = this.#keep('out', { ...port, dims: port.dims.with(axis, length) });
    const [first, count] = ['first', 'count'].map((role) => `${role}_${port.member}`);
    const before = (end: string | number) => `before(${end}, state->steps * ${step}, ${length})`;
    const last = this.#overruns ? before(this.#endOf(port, timing)) : length;
    this.after.push(
      `const size_t ${first} = ${before(skip)};`,
      `const size_t ${count} = ${last} > ${first} ? ${last} - ${first} : 0;`,
      `for (size_t i = 0; i < ${rows}; i++)`,
      `  copy(${kept} + i * ${count} * ${inner}, ${source} + i * ${row} + ${first} * ${inner}, ${count} * ${inner} * sizeof *${kept});`,
      `${given}.data = ${kept};`,
      `${given}.dims[${axis}] = (int32_t)${count};`,
    );
    return { ...port, dims: port.dims.with(axis, mayBeShort ? `up to ${length}` : length) };
  }

  /** An expression for the position at which an output ends. */
  #endOf({ member }: CPort, timing: StreamOutput): string {
    const { step, tail } = paceOf(timing);
    if (timing.remainders)
      this.after.push(`static const uint32_t added_${member}[] = {${timing.remainders.join(', ')}};`);
    const added = timing.remainders ? `added_${member}[state->remainder]` : `(state->remainder > 0 ? ${step} : 0)`;
    return `(state->ends ? state->last * ${step} + ${added} + ${tail} : UINT64_MAX)`;
  }

  /** Drops the positions that the last step completed, and adds this step's result. */
  #sum(port: CPort, axis: number, length: number): string {
    if (isHalf(port.type)) fail('unsupported', `C cannot sum the ${port.type} of '${port.name}'`);
    const { rows, row, inner } = rowsOf(port, axis);
    const kept = this.#keep('sum', port);
    const hop = length * inner;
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

/** C's `flush`: the caller says where the sequence ends, and takes the remaining steps. */
function endPart({ prefix, inputs }: Library, plan: StreamPlan): Part {
  if (plan.inputs.length === 0) return { declarations: '', definitions: '' };
  const { stepsPerCall = 1 } = plan;
  const [{ step }] = plan.inputs;
  const end = `size_t ${prefix}_end(${prefix}_state *state, int32_t positions)`;
  const unprimed = plan.priming ? ` + (int32_t)(${plan.priming} - state->primed) * ${step}` : '';
  const told =
    plan.end === undefined
      ? []
      : [`state->in_${inputs[plan.states[plan.end].input].member}[0] = positions${unprimed};`];
  return {
    declarations: `

/* Says that the input has only so many positions left, which may be none, and gives the number of steps still to take.
   Take those, with zeros after the last position. Their outputs end where the sequence's do. */
${end};`,
    definitions: `

${end} {
  state->ends = 1;
  state->last = state->steps + (uint32_t)positions / ${step};
  state->remainder = (uint32_t)positions % ${step};
${bodyOf(told)}  const size_t steps = (uint32_t)positions / ${step} + (state->remainder > 0);
  return state->steps + steps > 0 ? (steps + ${stepsPastEnd(plan) + stepsPerCall - 1}) / ${stepsPerCall} : 0;
}`,
  };
}

/** Where a state grows, the workspace has no size that is known ahead. */
function measurePart({ prefix, upper, capacity }: Library, writer: StreamWriter): Part {
  if (writer.growing.length === 0) return { declarations: '', definitions: '' };
  const measure = `${prefix}_status ${prefix}_measure(${prefix}_context *context)`;
  return {
    declarations: `

/* The positions that each state which grows can hold. A step that needs more fails. */
#define ${upper}_CAPACITY ${capacity}

/* Sets \`needed_bytes\` for a step with those states full. */
${measure};`,
    definitions: `

${measure} {
  Inputs fed;
  int32_t cells[CELLS];
${bodyOf(writer.sizing)}  return plan(context, &fed, cells);
}`,
  };
}

/** The calls of one step. What priming is fed does not matter, so the first step's input serves. */
function callsOf(
  { prefix, upper }: Library,
  { priming, stepsPerCall = 1 }: StreamPlan,
  writer: StreamWriter,
): string[] {
  const call = [
    ...writer.growing,
    `const ${prefix}_status status = invoke(context, &fed, &made);`,
    `if (status != ${upper}_OK) return status;`,
    ...writer.checking,
    ...writer.carrying,
  ];
  if (!priming) return call;
  const loop = `for (; state->primed < ${priming}; state->primed += ${stepsPerCall}) {`;
  return [loop, ...call.map((line) => `  ${line}`), '}', ...call];
}

export function streamPart(library: Library, plan: StreamPlan, invoking: string): Part {
  const { prefix, upper } = library;
  const { stepsPerCall = 1 } = plan;
  const writer = new StreamWriter(library, plan);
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
  const ending = endPart(library, plan);
  const measuring = measurePart(library, writer);
  return {
    declarations: `/* How many positions of the input go in before anything comes out. */
#define ${upper}_LATENCY ${plan.latency}
/* The positions by which the outputs, once joined, are shifted against the input. */
#define ${upper}_DELAY ${plan.delay}

/* All that a stream remembers. It holds no pointer, so it may be copied. */
${structOf(`${prefix}_state`, writer.members)}

${tensorsStruct(`${prefix}_inputs`, inputs)}

${tensorsStruct(`${prefix}_outputs`, outputs)}

/* Starts a stream. Call it before the first step. */
${reset};

/* Takes the new input of one step. The outputs are good until the workspace or the state is used again.
   Early in a stream an output may be short on its time axis, or, where it has none, have no data. */
${step};${ending.declarations}${measuring.declarations}`,
    definitions: `${tensorsStruct('Inputs', library.inputs)}

${tensorsStruct('Outputs', library.outputs)}

${invoking}

/* How many of some positions come before \`end\`. */
INLINE size_t before(uint64_t end, uint64_t first, size_t count) {
  return end <= first ? 0 : end - first < count ? (size_t)(end - first) : count;
}

${reset} {
  memset(state, 0, sizeof *state);
${bodyOf(writer.resetting)}}

${step} {
  Inputs fed;
  Outputs made;
  (void)inputs, (void)outputs;
${bodyOf([...checks, ...writer.before, ...writer.sizing, ...callsOf(library, plan, writer), ...writer.after])}  state->steps += ${stepsPerCall};
  return ${upper}_OK;
}${ending.definitions}${measuring.definitions}`,
  };
}
