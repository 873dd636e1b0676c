// The `.pt2` of `torch.export.save`.
import { readAll } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import { type Folder, openRequired } from '../../../base/files.ts';
import { OLD_PROGRAM, openArchive } from '../../../codec/torch/archive.ts';
import { type Argument, type Program, readProgram, type Tree } from '../../../codec/torch/program.ts';
import { readWeights, type Weights } from '../../../codec/torch/weights.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { tensorType } from '../../../ir/types.ts';
import { sizeOf } from '../../../ops/build/index.ts';
import type { Importer } from '../../common/importer.ts';
import { choosePorts, edgesOf, isCut, type NamedEdge, withUniqueNames } from '../../common/ports.ts';
import { prune } from '../../common/prune.ts';
import type { ImportSession } from '../../common/session.ts';
import { Blocked } from '../../common/values.ts';
import { callOperator } from '../aten/dispatch.ts';
import type { Machine } from '../machine/control.ts';
import { Heap } from '../machine/heap.ts';
import { TorchTensor } from '../machine/tensor.ts';
import { type IValue, intFrom, scalarFrom } from '../machine/values.ts';
import { buildModel, chooseSignature, inputTensor, keyWithin, outputsOf, SavedTensors } from '../ports.ts';
import { assertAssumptions, type DeclaredSize, type FreedSize, refusingBakedSizes, symbolIn } from './assumptions.ts';
import { dataflowOf, namesIn } from './dataflow.ts';
import { Scope } from './graph.ts';

async function openProgram(archive: Folder, session: ImportSession): Promise<[Program, Weights]> {
  const old = await archive.open(OLD_PROGRAM);
  const names = old
    ? ['model']
    : (await archive.list('models')).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
  if (names.length === 0)
    fail('unsupported', 'the archive holds no exported program', {
      hint: 'It may hold only code that AOTInductor compiled. Save the program with torch.export.save.',
    });
  const name = chooseSignature(session, names, 'model');
  return [
    readProgram(readAll(old ?? (await openRequired(archive, `models/${name}.json`)))),
    await readWeights(archive, name),
  ];
}

/** The keys of the dictionaries that hold each leaf. */
const keysOfLeaves = ({ children, keys }: Tree, key?: string): (string | undefined)[] =>
  children?.flatMap((child, i) => keysOfLeaves(child, keyWithin(key, keys?.[i] ?? (key && `${i}`)))) ?? [key];

const withRole = (all: readonly Argument[], roles: Program['inputRoles'], ...kinds: string[]) =>
  all.flatMap((argument, i) => (kinds.includes(roles[i].kind) ? { argument, target: roles[i].target } : []));

const named = (name: string): Argument => ({ kind: 'name', name });

/** PyTorch renames a parameter that is no good name for a node, such as `input` or `X`. */
function ownInputs({ graph, inputRoles, parameters }: Program): { argument: Argument; name?: string }[] {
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

function declareInput(session: ImportSession, { graph }: Program, port: NamedEdge<string>): Input {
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

const freedSizes = ({ value, sizes = [] }: Input): FreedSize[] =>
  sizes.flatMap((fixed, axis) =>
    typeof fixed === 'number' && value.shape[axis] !== fixed ? { symbol: value.shape[axis], fixed } : [],
  );

function declaredSizes(b: Builder, { graph }: Program, { name, edge, value, sizes }: Input): DeclaredSize[] {
  if (!sizes) return [{ size: scalarFrom(b, value), declared: `${graph.integer(edge)}`, what: `'${name}'` }];
  return sizes.flatMap((declared, axis) =>
    typeof declared === 'string'
      ? { size: intFrom(b, sizeOf(b, value, axis)), declared, what: `axis ${axis} of '${name}'` }
      : [],
  );
}

/** The part of the graph that the user asks for. */
function choosePart(session: ImportSession, program: Program, saved: ReadonlySet<string>) {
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

const MUTATIONS = ['buffer_mutation', 'parameter_mutation'];

export const importPt2: Importer = async (files, session) => {
  const [program, weights] = await openProgram(await openArchive(files), session);
  const { graph, inputRoles, outputRoles } = program;
  const machine: Machine = { session, heap: new Heap() };
  const tensors = new SavedTensors(machine);
  const savedAt = (path = '') =>
    tensors.get(path, ...(weights.get(path) ?? fail('invalid-model', `the weight '${path}' is missing`)));
  const saved = withRole(graph.inputs, inputRoles, 'parameter', 'buffer', 'tensor_constant').map(
    ({ argument, target }) => ({ argument, tensor: savedAt(target) }),
  );
  const part = choosePart(session, program, new Set(saved.flatMap(({ argument }) => namesIn(argument))));
  const inputs = part.inputs.map((port) => declareInput(session, program, port));
  const check = refusingBakedSizes(inputs.flatMap(freedSizes));

  const call = (b: Builder) => {
    const scope = new Scope(machine, b, graph, check);
    for (const { argument, tensor } of saved) scope.set(argument, tensor);
    const given = new Map(
      inputs.map(({ edge, value, sizes, isComplex }) => [
        edge,
        sizes ? inputTensor(machine, b, value, isComplex) : scalarFrom(b, value),
      ]),
    );
    const feed = (names: Iterable<string>) => {
      for (const name of names) if (given.has(name)) scope.set(named(name), given.get(name) as IValue);
    };
    feed(given.keys());
    // A value within the graph is read as it is made, before any later write to it.
    const inner = new Map<string, IValue>();
    const last = new Set(graph.outputs.flatMap(namesIn));
    const wanted = new Set(part.outputs.flatMap(({ edge }) => namesIn(edge)));
    for (const node of part.nodes) {
      scope.run(node);
      const made = node.outputs.flatMap(namesIn);
      feed(made);
      for (const name of made.filter((own) => wanted.has(own) && !last.has(own)))
        inner.set(name, copyOf(machine, b, scope.get(named(name))));
    }
    if (!isCut(session.options) && session.obstacles.length === 0) {
      const own = ownInputs(program).map(({ argument }) => scope.get(argument));
      assertAssumptions(
        machine,
        b,
        program,
        own,
        inputs.flatMap((input) => declaredSizes(b, program, input)),
      );
    }
    const outputs = outputsOf(
      b,
      part.outputs.map(({ name, edge }) => ({ key: name, value: inner.get(namesIn(edge)[0]) ?? scope.get(edge) })),
    );
    const mutations = withRole(graph.outputs, outputRoles, ...MUTATIONS).map(({ argument, target }) => [
      savedAt(target),
      copyOf(machine, b, scope.get(argument)),
    ]);
    for (const [target, value] of mutations)
      if (!(value instanceof Blocked)) callOperator(machine, b, 'copy_', target, value);
    return outputs;
  };
  const outputs = buildModel(machine, 'forward', call);
  return session.finish(() => outputs);
};

const copyOf = (machine: Machine, b: Builder, x: IValue): IValue =>
  x instanceof TorchTensor ? TorchTensor.of(b, machine.heap, x.read(b)) : x;
