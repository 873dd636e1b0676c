// The C that calls a program in its caller's workspace.
import { bytesPerElement } from '../../base/dtype.ts';
import { oneLine } from '../../base/text.ts';
import { ALIGNMENT, CELLS } from '../../runtime/header.ts';
import { type ExternalWeights, WEIGHTS_START, weightsCheck } from './external-weights.ts';
import { bodyOf, type CPort, shapeCheck, tensorsStruct } from './ports.ts';
import { stringLiteral, typeName } from './types.ts';

export interface Library {
  readonly prefix: string;
  readonly upper: string;
  readonly inputs: readonly CPort[];
  readonly outputs: readonly CPort[];
  readonly externalWeights?: ExternalWeights;
  readonly capacity?: number;
}

/** A part of the library: what the header says of it, and its code. */
export interface Part {
  /** The struct of a state that the context holds. */
  readonly state?: string;
  readonly declarations: string;
  readonly definitions: string;
}

/** The functions of a model that is no stream, and what the header says of them. `remark` ends the comment on `run`. */
export function runInterface(prefix: string, inputs: readonly CPort[], outputs: readonly CPort[], remark = '') {
  const params = `${prefix}_context *context, const ${prefix}_inputs *inputs`;
  const measure = `${prefix}_status ${prefix}_measure(${params})`;
  const run = `${prefix}_status ${prefix}_run(${params}, ${prefix}_outputs *outputs)`;
  const declarations = `${tensorsStruct(`${prefix}_inputs`, inputs)}

${tensorsStruct(`${prefix}_outputs`, outputs)}

/* Sets \`needed_bytes\` for inputs of these dims. It needs no data and no workspace. */
${measure};

/* The outputs lie in the workspace, and are good until it is used again. No input may lie there.${remark} */
${run};`;
  return { measure, run, declarations };
}

/** A workspace may lie anywhere, and the arena starts at its first whole cache line. */
export const WORKSPACE_SLACK = ALIGNMENT - 1;

export const HOST = `typedef struct {
  const unsigned char *weights;
  unsigned char *arena;
  size_t capacity, needed;
} Host;

static int extend(Host *host, size_t bytes) {
  host->needed = bytes;
  return bytes <= host->capacity;
}`;

/** Checks the inputs' shapes, and notes the sizes that vary. */
function readingSizes({ inputs, upper }: Library): string[] {
  const noted = new Set<number>();
  return inputs.flatMap((port) => {
    const conditions = port.dims.map((extent, axis) => {
      const given = `inputs->${port.member}.dims[${axis}]`;
      const cell = port.sizeCells?.[axis] ?? 0;
      if (cell === 0 || noted.has(cell)) return `${given} == ${cell === 0 ? extent : `cells[${cell}]`}`;
      noted.add(cell);
      return `(cells[${cell}] = ${given}) >= 0`;
    });
    return shapeCheck(port, conditions, upper);
  });
}

function copyingIn({ member, type, dims, cell }: CPort): string {
  const bytes = [
    `(size_t)${bytesPerElement(type)}`,
    ...dims.map((_, axis) => `(size_t)inputs->${member}.dims[${axis}]`),
  ];
  return `copy(host.arena + cells[${cell}], inputs->${member}.data, ${bytes.join(' * ')});`;
}

const pointingOut = ({ member, type, dims, cell }: CPort): string[] => [
  `outputs->${member}.data = (const ${typeName(type)} *)(host.arena + cells[${cell}]);`,
  ...dims.map((_, axis) => `outputs->${member}.dims[${axis}] = cells[${cell + 1 + axis}];`),
];

/** Defines `plan` and `invoke`, which take structs of all the inputs and outputs: `Inputs` and `Outputs`. */
export function invocation(library: Library, messages: readonly string[], headerBytes: number): string {
  const { prefix, upper, inputs, outputs, externalWeights } = library;
  const weights = externalWeights ? weightsCheck(externalWeights, upper) : '';
  return `#define CELLS ${headerBytes / 4}

static const char *const MESSAGES[] = {
${bodyOf(messages.map((message) => `${stringLiteral(oneLine(message))},`))}};

static ${prefix}_status refuse(${prefix}_context *context, ${prefix}_status status, const char *error) {
  context->error = error;
  return status;
}

INLINE void copy(void *to, const void *from, size_t bytes) {
  if (bytes > 0) memcpy(to, from, bytes);
}

static ${prefix}_status plan(${prefix}_context *context, const Inputs *inputs, int32_t *cells) {
  Host host = {NULL, (unsigned char *)cells, SIZE_MAX, 0};
  (void)inputs;
  context->error = NULL;
  memset(cells, 0, CELLS * sizeof *cells);
${bodyOf(readingSizes(library))}  const int failure = prepare(&host);
  if (failure) return refuse(context, ${upper}_WRONG_SHAPE, MESSAGES[failure - 1]);
  context->needed_bytes = host.needed + ${WORKSPACE_SLACK};
  return ${upper}_OK;
}

static ${prefix}_status invoke(${prefix}_context *context, const Inputs *inputs, Outputs *outputs) {
  int32_t cells[CELLS];
  const ${prefix}_status status = plan(context, inputs, cells);
  if (status != ${upper}_OK) return status;
${weights}  if (!context->workspace || context->workspace_bytes < context->needed_bytes)
    return refuse(context, ${upper}_SMALL_WORKSPACE, "the workspace is too small");
  Host host = {
    (const unsigned char *)${externalWeights ? `context->weights + ${WEIGHTS_START}` : 'WEIGHTS'},
    (unsigned char *)context->workspace + (0 - (uintptr_t)context->workspace) % ${ALIGNMENT},
    context->workspace_bytes - ${WORKSPACE_SLACK},
    context->needed_bytes - ${WORKSPACE_SLACK},
  };
  cells[${CELLS.entropy}] = context->seed;
  cells[${CELLS.draws}] = context->draws;
  memcpy(host.arena, cells, sizeof cells);
${bodyOf(inputs.map(copyingIn))}  const int failure = run(&host);
  context->needed_bytes = host.needed + ${WORKSPACE_SLACK};
  if (failure == 1) return refuse(context, ${upper}_SMALL_WORKSPACE, "the workspace is too small");
  if (failure) return refuse(context, ${upper}_FAILED, MESSAGES[failure - 1]);
  memcpy(cells, host.arena, sizeof cells);
  context->draws = cells[${CELLS.draws}];
  (void)outputs;
${bodyOf(outputs.flatMap(pointingOut))}  return ${upper}_OK;
}`;
}
