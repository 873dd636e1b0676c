// TorchScript: what `torch.jit.trace` and `torch.jit.script` save, and the `.ptl` of PyTorch Mobile.
import { DTYPES } from '../../../base/dtype.ts';
import { fail, isError } from '../../../base/errors.ts';
import type { Folder } from '../../../base/files.ts';
import { option } from '../../../base/option-names.ts';
import { openArchive, wordIn } from '../../../codec/torch/archive.ts';
import { readObjects, readOutline } from '../../../codec/torch/objects.ts';
import type { Pickled } from '../../../codec/torch/pickle.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Importer } from '../../common/importer.ts';
import { unknownName } from '../../common/ports.ts';
import type { Output } from '../../common/session.ts';
import { WrongElementType } from '../aten/schema.ts';
import type { Machine } from '../machine/control.ts';
import { Heap } from '../machine/heap.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { Instance, itemsOf } from '../machine/values.ts';
import type { TorchOptions } from '../options.ts';
import { buildModel, chooseSignature, leavesOf, outputsOf } from '../ports.ts';
import { type Feed, Inputs } from './inputs.ts';
import { Interpreter } from './interpreter.ts';
import { Library } from './library.ts';
import { restore } from './modules.ts';

async function openModule(machine: Machine, archive: Folder) {
  const library = await Library.open(archive);
  if (library.isEmpty)
    fail('unsupported', 'the archive holds bytecode for PyTorch Mobile, and not the code that it was made from', {
      hint: 'Save the module with torch.jit.save.',
    });
  const version = Number((await wordIn(archive, '.data/version')) ?? (await wordIn(archive, 'version')));
  const constants = itemsOf(restore(machine, await readObjects(archive, 'constants'), 'CONSTANTS', () => false));
  for (const tensor of constants.filter((constant) => constant instanceof TorchTensor)) {
    const [{ rank, dtype }] = partsOf(tensor.read(machine.session.b));
    tensor.isWrappedNumber = rank === 0 && !tensor.isComplex && DTYPES[dtype].bits === 64;
  }
  const interpreter = new Interpreter(machine, { library, constants, version });
  const module = restore(machine, await readObjects(archive, 'data'), '', (object, state) => {
    if (!library.method(object.className, '__setstate__')) return false;
    interpreter.callMethod(machine.session.b, object, '__setstate__', [state()]);
    return true;
  });
  if (!(module instanceof Instance)) return fail('invalid-model', 'the archive holds no module');
  return { library, interpreter, module };
}

/** The arguments that a method was traced on. */
async function examplesFor(archive: Folder, method: string): Promise<readonly Pickled[]> {
  const { root } = (await archive.open('traced_inputs.pkl'))
    ? await readOutline(archive, 'traced_inputs')
    : { root: null };
  const examples = root instanceof Map ? root.get(method) : undefined;
  return Array.isArray(examples) ? examples : [];
}

/** Building shows what the archive does not say of the inputs. So it builds again until there is no more to learn. */
function buildUntilSettled({ session }: Machine, inputs: Inputs, build: () => readonly Output[]): readonly Output[] {
  const { b, obstacles } = session;
  const before = obstacles.length;
  const declared = b.region.params.length;
  for (const forget = session.checkpoint(); ; forget()) {
    try {
      const outputs = build();
      const needsSizes = obstacles.length > before;
      const hasState = b.region.params.length > declared;
      if (hasState || !(inputs.fixRequiredSizes() || (needsSizes && inputs.fixExampleSizes()))) return outputs;
    } catch (error) {
      const cause = isError(error, 'ill-typed') && error.cause;
      if (!(cause instanceof WrongElementType && inputs.correctType(cause))) throw error;
    }
  }
}

export const importTorchScript: Importer<TorchOptions> = async (files, session) => {
  if (session.options.inputs)
    fail('usage', `TorchScript has no names for its values, so ${option('inputs')} cannot cut it`);
  const archive = await openArchive(files);
  const machine: Machine = { session, heap: new Heap() };
  const { library, interpreter, module } = await openModule(machine, archive);
  const methods = library.methodsOf(module.className).filter(({ name }) => !name.startsWith('_'));
  if (methods.length === 0)
    fail('invalid-model', 'the archive holds only tensors, as C++ saves them, and no code', {
      hint: 'In Python, build the model, load these weights into it, and save it with torch.jit.save.',
    });
  const name = chooseSignature(
    session,
    methods.map((method) => method.name),
    'forward',
  );
  const hooks = ['__forward_hooks__', '__forward_pre_hooks__'].map((list) => library.member(module.className, list));
  if (name === 'forward' && hooks.some((list) => list?.kind === 'list' && list.items.length > 0))
    fail('unsupported', 'a hook on the outermost module is not supported', {
      hint: 'Save a module that calls this one.',
    });

  const examples = await examplesFor(archive, name);
  const inputs = new Inputs(machine, session.options);
  const parameters = library.method(module.className, name)?.parameters.slice(1) ?? [];
  const feeds = parameters.map((parameter, i): Feed => {
    const { fallback } = parameter;
    return fallback && !inputs.isWanted(parameter)
      ? (b) => interpreter.constant(b, fallback)
      : inputs.declare(parameter.name, parameter.type, examples[i]);
  });
  inputs.checkTypesMatched();
  const call = (b: Builder) => {
    const all = outputsOf(
      b,
      leavesOf(
        interpreter.callMethod(
          b,
          module,
          name,
          feeds.map((feed) => feed(b)),
        ),
      ),
    );
    if (session.obstacles.length > 0) return all;
    const known = all.map((output) => output.name);
    return (
      session.options.outputs?.map((wanted) => all[known.indexOf(wanted)] ?? unknownName('output', wanted, known)) ??
      all
    );
  };
  const outputs = buildUntilSettled(machine, inputs, () => buildModel(machine, name, call));
  if (session.obstacles.length === 0) inputs.notifyOfChoices();
  return session.finish(() => outputs);
};
