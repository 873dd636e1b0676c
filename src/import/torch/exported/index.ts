// The `.pt2` of `torch.export.save`.
import { readAll } from '../../../base/bytes.ts';
import { fail } from '../../../base/errors.ts';
import { type Folder, openRequired } from '../../../base/files.ts';
import { OLD_PROGRAM, openArchive } from '../../../codec/torch/archive.ts';
import { type Argument, type Program, readProgram } from '../../../codec/torch/program.ts';
import { readWeights, type Weights } from '../../../codec/torch/weights.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Importer } from '../../common/importer.ts';
import type { ImportSession } from '../../common/session.ts';
import { Blocked } from '../../common/values.ts';
import { callOperator } from '../aten/dispatch.ts';
import type { Machine } from '../machine/control.ts';
import { Heap } from '../machine/heap.ts';
import { TorchTensor } from '../machine/tensor.ts';
import { type IValue, scalarFrom } from '../machine/values.ts';
import { buildModel, chooseSignature, inputTensor, outputsOf, SavedTensors } from '../ports.ts';
import { assertGuards, assertRanges } from './assumptions.ts';
import { namesIn } from './dataflow.ts';
import { FreedSizes } from './freed-sizes.ts';
import { Scope } from './graph.ts';
import { choosePart, declaredSizes, declareInput, freedSizes, MUTATIONS, named, ownInputs, withRole } from './ports.ts';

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

const copyOf = (machine: Machine, b: Builder, x: IValue): IValue =>
  x instanceof TorchTensor ? TorchTensor.of(b, machine.heap, x.read(b)) : x;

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
  const own = ownInputs(program).map(({ argument }) => argument);
  const freed = new FreedSizes(inputs.flatMap(freedSizes));

  const call = (b: Builder) => {
    const scope = new Scope(machine, b, graph, freed);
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
    const fed = inputs.filter(({ edge }) => own.some((argument) => namesIn(argument).includes(edge)));
    assertRanges(
      machine,
      b,
      program,
      fed.flatMap((input) => declaredSizes(b, program, input)),
    );
    // A value within the graph is read as it is made, before any later write to it.
    const inner = new Map<string, IValue>();
    const last = new Set(graph.outputs.flatMap(namesIn));
    const wanted = new Set(part.outputs.flatMap(({ edge }) => namesIn(edge)));
    for (const node of part.nodes) {
      scope.run(node);
      const made = node.outputs.flatMap(namesIn);
      feed(made);
      for (const name of made.filter((one) => wanted.has(one) && !last.has(one)))
        inner.set(name, copyOf(machine, b, scope.get(named(name))));
    }
    const isCutOff = (argument: Argument) => namesIn(argument).some((name) => !given.has(name));
    const args = own.map((argument) => (isCutOff(argument) ? new Blocked() : scope.get(argument)));
    if (session.obstacles.length === 0) assertGuards(machine, b, program, args);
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
  if (session.obstacles.length === 0) freed.check(session.notices.notify);
  return session.finish(() => outputs);
};
