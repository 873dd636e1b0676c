// What a cut must keep. Beside its operands, an operator needs those that change a variable or a table that it reads.
//
//   READ v → ADD → y      A cut at y keeps the assignment, though it comes later and gives nothing:
//             ↓           the next call reads what it leaves.
//          ASSIGN v
import { getOrInsert, isDefined } from '../../base/arrays.ts';
import type { Operator, SubGraph } from '../../codec/tflite/schema.ts';
import { typeName } from '../../codec/tflite/tensors.ts';
import type { Dataflow } from '../common/prune.ts';
import type { Table, Variable } from '../tf-ops/converter.ts';
import type { Program } from './program.ts';

type Resource = Variable | Table;

const variableTensorsOf = ({ tensors }: SubGraph, { inputs, outputs }: Operator): number[] =>
  [...inputs, ...outputs].filter((index) => tensors[index]?.is_variable);

/** Those that it names itself, and those in the subgraphs that it runs. */
function resourcesNamedBy(program: Program, graph: SubGraph, operator: Operator): Resource[] {
  const own = (within: SubGraph, inner: Operator) => [
    ...variableTensorsOf(within, inner).map((index) => program.variable(within.tensors[index])),
    program.resourceOf(inner),
  ];
  const callees = program.reachableFrom(program.calleesOf(operator));
  const nested = callees.flatMap((callee) => callee.operators.flatMap((inner) => own(callee, inner)));
  return [...own(graph, operator), ...nested].filter(isDefined);
}

/** What each operator may read or change, through the handles that it is given too. */
function resourcesByOperator(program: Program, graph: SubGraph): Map<Operator, Resource[]> {
  const isHandle = (index: number) => index in graph.tensors && typeName(graph.tensors[index]) === 'resource';
  const behindHandle = new Map<number, Resource[]>();
  const touched = new Map<Operator, Resource[]>();
  for (const operator of graph.operators) {
    const given = operator.inputs.flatMap((index) => behindHandle.get(index) ?? []);
    const resources = [...new Set([...given, ...resourcesNamedBy(program, graph, operator)])];
    for (const index of operator.outputs.filter(isHandle)) behindHandle.set(index, resources);
    touched.set(operator, resources);
  }
  return touched;
}

export function dataflowOf(program: Program, graph: SubGraph): Dataflow<Operator, number> {
  const { operators, tensors } = graph;
  const touched = resourcesByOperator(program, graph);
  const isWriter = (operator: Operator) =>
    operator.outputs.length === 0 ||
    variableTensorsOf(graph, operator).length > 0 ||
    program.mayAssign(program.calleesOf(operator));

  // Each writer needs the one before it, so the last stands for them all.
  const lastWriters = new Map<Resource, Operator>();
  const controls = new Map<Operator, Operator[]>();
  const addLastWriters = (operator: Operator, resources: readonly Resource[]) =>
    getOrInsert(controls, operator, () => []).push(...resources.flatMap((each) => lastWriters.get(each) ?? []));
  for (const [operator, resources] of touched) {
    addLastWriters(operator, resources);
    if (isWriter(operator)) for (const resource of resources) lastWriters.set(resource, operator);
  }
  if (!program.session.options.resetState)
    for (const [operator, resources] of touched) addLastWriters(operator, resources);

  // As an edge, a variable tensor is its final value.
  const isPlain = (index: number) => !tensors[index]?.is_variable;
  const finishedBy = (operator: Operator) =>
    variableTensorsOf(graph, operator).filter(
      (index) => lastWriters.get(program.variable(tensors[index])) === operator,
    );
  return {
    nodes: operators,
    inputsOf: ({ inputs }) => inputs.filter(isPlain),
    outputsOf: (operator) => [...operator.outputs.filter(isPlain), ...new Set(finishedBy(operator))],
    controlsOf: (operator) => controls.get(operator) ?? [],
    isEffect: (operator) => program.file.kindOf(operator).name === 'CALL_ONCE',
    nameOf: (index) => tensors[index]?.name,
  };
}
