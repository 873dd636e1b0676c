import { fail } from '../../../base/errors.ts';
import type { Argument, Program, Tree } from '../../../codec/torch/program.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { tensorType } from '../../../ir/types.ts';
import { sizeOf } from '../../../ops/build/index.ts';
import { choosePorts, edgesOf, isCut, type NamedEdge, withUniqueNames } from '../../common/ports.ts';
import { prune } from '../../common/prune.ts';
import type { ImportSession } from '../../common/session.ts';
import { intFrom, scalarFrom } from '../machine/values.ts';
import { keyWithin } from '../ports.ts';
import { type DeclaredSize, symbolIn } from './assumptions.ts';
import { dataflowOf, namesIn } from './dataflow.ts';
import type { FreedSize } from './freed-sizes.ts';

export const MUTATIONS = ['buffer_mutation', 'parameter_mutation'];

/** The keys of the dictionaries that hold each leaf. */
const keysOfLeaves = ({ children, keys }: Tree, key?: string): (string | undefined)[] =>
  children?.flatMap((child, i) => keysOfLeaves(child, keyWithin(key, keys?.[i] ?? (key && `${i}`)))) ?? [key];

export const withRole = (all: readonly Argument[], roles: Program['inputRoles'], ...kinds: string[]) =>
  all.flatMap((argument, i) => (kinds.includes(roles[i].kind) ? { argument, target: roles[i].target } : []));

export const named = (name: string): Argument => ({ kind: 'name', name });

/** PyTorch renames a parameter that is no good name for a node, such as `input` or `X`. */
export function ownInputs({ graph, inputRoles, parameters }: Program): { argument: Argument; name?: string }[] {
  const names = parameters.flatMap(([name, tree]) => (tree.children ? keysOfLeaves(tree).map(() => undefined) : name));
  const own = withRole(graph.inputs, inputRoles, 'user_input', 'constant_input');
  return own.map(({ argument }, i) => ({ argument, name: names.length === own.length ? names[i] : undefined }));
}

function ownOutputs({ graph, outputRoles, outputTree }: Program): NamedEdge<Argument>[] {
  const own = withRole(graph.outputs, outputRoles, 'user_output');
  const keys = outputTree ? keysOfLeaves(outputTree) : [];
  const present = own
    .map(({ argument }, i) => ({ edge: argument, key: keys.length === own.length ? keys[i] : undefined }))
    .filter(({ edge }) => edge.kind !== 'literal' || edge.value !== null);
  return withUniqueNames(present.map(({ edge, key }, i) => ({ name: key ?? `output_${i}`, edge })));
}

interface Input extends NamedEdge<string> {
  readonly value: Value;
  /** As the file declares them. An integer has none. */
  readonly sizes?: readonly (number | string)[];
  readonly isComplex: boolean;
}

export function declareInput(session: ImportSession, { graph }: Program, port: NamedEdge<string>): Input {
  const meta = graph.tensor(port.edge);
  if (!meta && graph.integer(port.edge) === undefined)
    fail('unsupported', `the input '${port.name}' is neither a tensor nor an integer`);
  const extentOf = (size: number | string) => {
    const symbol = symbolIn(size);
    if (typeof size === 'number')
      return size >= 0 ? size : fail('invalid-model', `the input '${port.name}' has a size of ${size}`);
    return symbol ? dim.named(symbol) : dim.fresh();
  };
  const isComplex = meta?.type.isComplex ?? false;
  const shape = [...(meta?.sizes ?? []).map(extentOf), ...(isComplex ? [2] : [])];
  const value = session.input({ name: port.name }, tensorType(meta?.type.dtype ?? 'int64', shape));
  return { ...port, value, sizes: meta?.sizes, isComplex };
}

export const freedSizes = ({ name, value, sizes = [] }: Input): FreedSize[] =>
  sizes.flatMap((fixed, axis) =>
    typeof fixed === 'number' && value.shape[axis] !== fixed
      ? { what: `axis ${axis} of '${name}'`, size: value.shape[axis], fixed }
      : [],
  );

export function declaredSizes(b: Builder, { graph }: Program, { name, edge, value, sizes }: Input): DeclaredSize[] {
  if (!sizes) return [{ size: scalarFrom(b, value), declared: `${graph.integer(edge)}`, what: `'${name}'` }];
  return sizes.flatMap((declared, axis) =>
    typeof declared === 'string'
      ? { size: intFrom(b, sizeOf(b, value, axis)), declared, what: `axis ${axis} of '${name}'` }
      : [],
  );
}

/** The part of the graph that the user asks for. */
export function choosePart(session: ImportSession, program: Program, saved: ReadonlySet<string>) {
  const { graph, outputRoles } = program;
  const inputs = ownInputs(program).flatMap(({ argument, name }) =>
    namesIn(argument).map((edge) => ({ name: name ?? edge, edge })),
  );
  const outputs = ownOutputs(program);
  if (!isCut(session.options)) return { nodes: graph.nodes, inputs, outputs };
  const flow = dataflowOf(graph.nodes, saved);
  const stateOutputs = withRole(graph.outputs, outputRoles, ...MUTATIONS).flatMap(({ argument }) => namesIn(argument));
  const ports = choosePorts(
    {
      ...flow,
      noun: 'value',
      inputs,
      outputs: outputs.flatMap(({ name, edge }) => namesIn(edge).map((own) => ({ name, edge: own }))),
      stateOutputs,
      edges: () => graph.nodes.flatMap(flow.outputsOf).map((name) => ({ name, edge: name })),
    },
    session.options,
  );
  // An output of the model's own is read at the end, after every write to it.
  const end = {
    name: '',
    target: '',
    args: graph.outputs.filter((output) => namesIn(output).some((name) => edgesOf(ports.outputs).includes(name))),
    keywords: new Map(),
    outputs: [named('')],
  };
  const { nodes } = prune(
    dataflowOf([...graph.nodes, end], saved),
    ['', ...edgesOf(ports.outputs), ...stateOutputs],
    new Set(edgesOf(ports.inputs)),
  );
  return {
    nodes: nodes.filter((node) => node !== end),
    inputs: ports.inputs,
    outputs: ports.outputs.map(({ name, edge }) => ({ name, edge: named(edge) })),
  };
}
