// Operators that run subgraphs, and resource variables. An assignment only changes which value later reads see.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as options from '../../../codec/tflite/options.ts';
import type { SubGraph } from '../../../codec/tflite/schema.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { scalarOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { buildLoop } from '../../common/loops.ts';
import { Blocked, requireConstant } from '../../common/values.ts';
import { ArrayHandle, type Edge, realTensor, Table, Variable } from '../../tf-ops/converter.ts';
import { flatten, unflatten } from '../../tf-ops/slots.ts';
import type { Call, Converter, Converters } from '../call.ts';
import type { Scope, Variables } from '../scope.ts';

/** The variables that go through these subgraphs as extra state or results. Later passes drop those that stay. */
function threading(scope: Scope, graphs: readonly SubGraph[]) {
  const threaded = scope.program.mayAssign(graphs) ? [...scope.variables.keys()] : [];
  return {
    pack: (variables: Variables, edges: readonly Edge[]): Value[] => [
      ...threaded.flatMap((variable) => variables.get(variable) ?? []),
      ...flatten(edges),
    ],
    unpack(values: readonly Value[], variables: Variables, like: readonly Edge[]): Edge[] {
      for (const [i, variable] of threaded.entries()) variables.set(variable, values[i]);
      return unflatten(values.slice(threaded.length), like);
    },
  };
}

/** Where an operand could not be converted, goes through the bodies only to list what else cannot be. */
function operandsFor(call: Call, bodies: readonly SubGraph[]): Edge[] {
  const { scope, b } = call;
  try {
    return call.edges();
  } catch (error) {
    if (error instanceof Blocked) for (const body of bodies) scope.listObstacles(body, b.nested());
    throw error;
  }
}

const truthOf = (b: Builder, edge: Edge | undefined): Value => scalarOf(b, realTensor(edge));

const branch: Converter = (call) => {
  const { b, scope } = call;
  const given = call.options(options.If);
  const bodies = [given.then_subgraph_index, given.else_subgraph_index].map((index) =>
    scope.program.file.subgraph(index),
  );
  if (bodies[0].outputs.length !== bodies[1].outputs.length)
    fail('invalid-model', 'the branches differ in their results');
  const [first, ...args] = operandsFor(call, bodies);
  const condition = truthOf(b, first);
  const known = evaluateConstant(condition)?.item();
  if (known !== undefined) return scope.call(bodies[known ? 0 : 1], args);
  const { pack, unpack } = threading(scope, bodies);
  let like: Edge[] = [];
  const [then, otherwise] = bodies.map((body) => (inner: Builder) => {
    const variables = new Map(scope.variables);
    like = scope.call(body, args, inner, variables);
    return pack(variables, like);
  });
  try {
    return unpack(ops.buildIf(b, condition, then, otherwise), scope.variables, like);
  } catch (error) {
    if (error instanceof Blocked) scope.listObstacles(bodies[1], b.nested());
    throw error;
  }
};

const loop: Converter = (call) => {
  const { b, scope } = call;
  const given = call.options(options.While);
  const [test, body] = [given.cond_subgraph_index, given.body_subgraph_index].map((index) =>
    scope.program.file.subgraph(index),
  );
  const args = operandsFor(call, [test, body]);
  if (body.outputs.length !== args.length) fail('invalid-model', 'the body has more or fewer results than operands');
  const isHandle = (edge: Edge) => edge instanceof Variable || edge instanceof Table || edge instanceof ArrayHandle;
  const carried = range(args.length).filter((i) => body.outputs[i] !== body.inputs[i]);
  if (carried.some((i) => isHandle(args[i]))) fail('unsupported', 'a loop that changes a handle is not supported');
  const { pack, unpack } = threading(scope, [test, body]);
  const enter = (values: readonly Value[], variables: Variables) => {
    const edges = unpack(
      values,
      variables,
      carried.map((i) => args[i]),
    );
    return args.map((arg, i) => edges[carried.indexOf(i)] ?? arg);
  };
  const leave = (inner: Builder, edges: readonly Edge[], variables: Variables) => ({
    condition: truthOf(inner, scope.call(test, edges, inner, variables)[0]),
    state: pack(
      variables,
      carried.map((i) => edges[i]),
    ),
  });
  const last = buildLoop(b, leave(b, args, scope.variables), (inner, state) => {
    const variables = new Map(scope.variables);
    return leave(inner, scope.call(body, enter(state, variables), inner, variables), variables);
  });
  return enter(last, scope.variables);
};

/** It fills tables, and gives variables the values that the first call starts from. */
const initialize: Converter = (call) => {
  const { scope } = call;
  const { program } = scope;
  if (scope.callers.length > 0) fail('unsupported', 'CALL_ONCE inside a branch or a loop is not supported');
  const body = program.file.subgraph(call.options(options.CallOnce).init_subgraph_index);
  const assigned: Variables = new Map();
  scope.call(body, [], call.b, assigned);
  const changes = program.mayAssign([scope.graph]);
  for (const [variable, value] of assigned) {
    if (scope.variables.has(variable)) fail('unsupported', `the variable '${variable.name}' is initialised twice`);
    if (changes) scope.keep(variable, requireConstant(value, `the first value of '${variable.name}'`));
    else scope.variables.set(variable, value);
  }
  return [];
};

const handle: Converter = ({ scope, operator }) => scope.program.resourceOf(operator) ?? [];

function variableOf(call: Call): Variable {
  const edge = call.edge(0);
  return edge instanceof Variable ? edge : fail('unsupported', 'the handle does not come from VAR_HANDLE');
}

export const CONTROL: Converters = {
  IF: branch,
  WHILE: loop,
  CALL_ONCE: initialize,
  // It names a fused operator, and carries a subgraph that does the same.
  STABLEHLO_COMPOSITE(call) {
    const body = call.scope.program.file.subgraph(call.options(options.Composite).decomposition_subgraph_index);
    return call.scope.call(body, operandsFor(call, [body]));
  },
  VAR_HANDLE: handle,
  HASHTABLE: handle,
  READ_VARIABLE: (call) => call.scope.contentOf(variableOf(call)),
  ASSIGN_VARIABLE(call) {
    call.scope.variables.set(variableOf(call), call.input(1));
    return [];
  },
};
