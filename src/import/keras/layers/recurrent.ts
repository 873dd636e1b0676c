// The recurrent layers: their arguments, state and results. A stack of cells is run one cell after another.
import { range, sum } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import { Tensor } from '../../../base/tensor.ts';
import { isJsonObject } from '../../../codec/json.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { staticShape } from '../../../ir/types.ts';
import { lengthsOfMask, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Direction, Recurrence, Sequence } from '../../../ops/recurrent/scan.ts';
import { buildRecurrence } from '../../common/recurrence/build.ts';
import type { State } from '../../common/session.ts';
import { reverse } from '../../tf-ops/strided-slice.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import type { Part } from '../layer.ts';
import { BUILT_IN, type LayerSpec, specOf } from '../spec.ts';
import { type Cell, cellsOf } from './cells.ts';
import { anyAlong, multipliedBy, passedMask } from './masks.ts';

/** The settings of the layer itself. The rest are its cell's. */
const OWN_SETTINGS = (
  'return_sequences return_state go_backwards stateful unroll time_major zero_output_for_mask use_cudnn ' +
  'input_dim input_length cell cells'
).split(' ');

/** One recurrent layer, ready to run. */
interface Runner extends Omit<Direction, 'cell' | 'initial'> {
  readonly call: Call;
  readonly cells: readonly Cell[];
  readonly given: readonly Value[];
  readonly returnsSequences: boolean;
  readonly returnsState: boolean;
  readonly isTimeMajor: boolean;
}

/** Keras 2's ConvLSTM saves the setting, and does not apply it. */
const canZero = ({ layer, writer }: Call) => !layer.spec.className.startsWith('ConvLSTM') || writer.since(3);

function runnerOf(call: Call, given: readonly Value[]): Runner {
  const { config, writer, layer } = call;
  const flag = (name: string) => config.bool(name, false);
  config.ignore(...OWN_SETTINGS, ...(layer.spec.className === 'RNN' ? [] : Object.keys(layer.spec.config)));
  const cells = cellsOf(call.part('cell', []));
  const needed = sum(cells.map(({ states }) => states));
  if (needed === 0 || (given.length > 0 && given.length !== needed))
    fail('invalid-model', `the layer has ${needed} states, and is given ${given.length}`);
  return {
    call,
    cells,
    given: given.map((state) => ops.castTo(call.b, state, cells[0].dtype)),
    backwards: flag('go_backwards'),
    whenMasked: flag('zero_output_for_mask') && canZero(call) ? 'zeros' : writer.isTfjs ? 'state' : 'repeat',
    returnsSequences: flag('return_sequences'),
    returnsState: flag('return_state'),
    isTimeMajor: flag('time_major'),
  };
}

/** Keras 2 lists the initial state among the inputs. */
function initialStateOf(call: Call): Value[] {
  const named = call.tensorsIn('initial_state');
  return (call.tensors.length > 1 ? call.tensors.slice(1) : named).map((tensor) => call.cast(tensor));
}

const swapTime = (b: Builder, x: Value, { isTimeMajor }: Runner) =>
  isTimeMajor ? x : transpose(b, x, [1, 0, ...range(x.rank - 2, 2)]);

function sequenceOf(call: Call, runner: Runner): Sequence {
  const { b, context } = call;
  const x = swapTime(b, ops.castTo(b, call.x, runner.cells[0].dtype), runner);
  let { mask } = call;
  if (!mask) return { x };
  // Keras 3 finds a layer's mask by itself only where the call has no other tensor.
  if (call.writer.since(3) && call.keywords.has('initial_state') && !call.keywords.has('mask')) {
    context.session.notify('keras-mask', 'it ignores its mask, as Keras 3 does where a call has an initial_state');
    return { x };
  }
  if (mask.rank === 3 && mask.shape[2] === 1) mask = anyAlong(b, mask, 2);
  if (mask.rank > 2 && x.rank === 3) fail('unsupported', 'a mask for each feature is not supported');
  mask = swapTime(b, mask, runner);
  if (!context.session.options.assumeRightPadded || mask.rank > 2) return { x, mask };
  return { x, mask, lengths: lengthsOfMask(b, mask) };
}

/** The state of a stateful layer, which starts from zeros, since Keras does not save it. */
function statesOf({ call, cells }: Runner, x: Value): readonly State[] {
  const { b, context, layer } = call;
  if (!call.config.bool('stateful', false)) return [];
  const declared =
    context.states.get(layer) ??
    cells
      .flatMap((cell) => cell.zeros(b, cells.length > 1 ? x : cell.project(b, x)))
      .map(({ shape }) => {
        const hint = `Give it with ${option('shapes')}.`;
        const dims = staticShape(shape) ?? fail('needs-constant', 'a stateful layer needs a fixed batch', { hint });
        return Tensor.zeros(x.dtype, dims);
      })
      .map((zeros, i) => context.session.state(`${layer.path}/state_${i}`, zeros));
  context.states.set(layer, declared);
  return declared;
}

function startOf({ call: { b, writer }, given }: Runner, states: readonly State[]): readonly Value[] {
  const kept = states.map(({ final }) => final);
  if (given.length === 0 || kept.length === 0 || writer.since(3) || writer.isStandalone)
    return given.length > 0 ? given : kept;
  // Keras 2 takes the state that it is given only while its own is all zeros.
  const sizes = kept.map((value) => b.op(ops.ReduceL1, [value], { keepdims: false }));
  const isFresh = b.op(ops.Equal, [b.op(ops.Sum, sizes), 0]);
  return kept.map((value, i) => b.op(ops.Where, [isFresh, given[i], value]));
}

/** An unrolled layer that goes backwards zeroes its outputs by the mask as it was, and not as it was turned round. */
const misplacesZeros = ({ call, backwards, whenMasked }: Runner) =>
  backwards && whenMasked === 'zeros' && call.config.bool('unroll', false) && !call.writer.isTfjs;

function withMisplacedZeros(b: Builder, result: Recurrence, { mask }: Sequence): Recurrence {
  if (!mask) return result;
  const spread = unsqueeze(b, mask, range(result.outputs.rank - mask.rank, mask.rank));
  return {
    ...result,
    outputs: multipliedBy(b, result.outputs, reverse(b, spread, [0])),
    last: multipliedBy(b, result.last, b.op(ops.Gather, [spread, 0])),
  };
}

/** Runs one layer, or the two of a Bidirectional. */
function run(b: Builder, sequence: Sequence, runners: readonly Runner[]): Recurrence[] {
  const states = runners.map((runner) => statesOf(runner, sequence.x));
  const directions = runners.map((runner, i) => {
    const start = [...startOf(runner, states[i])];
    const whenMasked = misplacesZeros(runner) ? 'repeat' : runner.whenMasked;
    return runner.cells.map(
      (cell): Direction => ({
        ...runner,
        cell,
        whenMasked,
        initial: start.length > 0 ? start.splice(0, cell.states) : undefined,
      }),
    );
  });
  const results = buildRecurrence(
    b,
    sequence,
    directions.map(([first]) => first),
  ).map((bottom, i) =>
    directions[i].slice(1).reduce((below, direction) => {
      const [above] = buildRecurrence(b, { ...sequence, x: below.outputs }, [direction]);
      return { ...above, state: [...below.state, ...above.state] };
    }, bottom),
  );
  for (const [i, own] of states.entries()) for (const [k, state] of own.entries()) state.final = results[i].state[k];
  return results.map((result, i) => (misplacesZeros(runners[i]) ? withMisplacedZeros(b, result, sequence) : result));
}

/** A cell may have a policy of its own. Keras 3 gives its results that of the layer. */
const asResult = ({ b, dtype, writer }: Call, y: Value) =>
  y.dtype !== dtype && writer.since(3) ? ops.castTo(b, y, dtype) : y;

function recurrent(call: Call): (Value | KerasTensor)[] {
  const { b } = call;
  const runner = runnerOf(call, initialStateOf(call));
  const [{ outputs, last, state }] = run(b, sequenceOf(call, runner), [runner]);
  // A layer that goes backwards gives its outputs in the order in which it made them, under the mask as it was.
  const ordered = () => swapTime(b, runner.backwards ? reverse(b, outputs, [0]) : outputs, runner);
  const y = runner.returnsSequences
    ? new KerasTensor(asResult(call, ordered()), passedMask(call))
    : asResult(call, last);
  return runner.returnsState ? [y, ...state.map((value) => asResult(call, value))] : [y];
}

function bidirectional(call: Call): (Value | KerasTensor)[] {
  const { b, config, writer, layer } = call;
  config.ignore('backward_layer');
  const given = initialStateOf(call);
  const runners = layer.parts.map((part, i): Runner => {
    const inner = call.part(part.layer, []);
    const runner = runnerOf(inner, given.slice((i * given.length) / 2, ((i + 1) * given.length) / 2));
    inner.finish();
    if (writer.isStandalone) return runner;
    return { ...runner, whenMasked: runner.returnsSequences && canZero(inner) ? 'zeros' : 'repeat' };
  });
  const [{ returnsSequences, returnsState }] = runners;
  const results = run(b, sequenceOf(call, runners[0]), runners);
  const sides = results.map(({ outputs, last }, i) => {
    if (!returnsSequences) return last;
    // Keras turns the second layer's outputs round, whichever way that layer goes.
    return swapTime(b, runners[i].backwards === (i === 1) ? outputs : reverse(b, outputs, [0]), runners[i]);
  });
  const merges = {
    concat: () => b.op(ops.Concat, sides, { axis: -1 }),
    sum: () => b.op(ops.Add, sides),
    mul: () => b.op(ops.Mul, sides),
    ave: () => b.op(ops.Mul, [b.op(ops.Add, sides), 0.5]),
  };
  const merged = layer.spec.config.merge_mode === null ? sides : [config.choice('merge_mode', merges, 'concat')()];
  const mask = returnsSequences ? passedMask(call) : undefined;
  return [
    ...merged.map((y) => new KerasTensor(asResult(call, y), mask)),
    ...(returnsState ? results.flatMap(({ state }) => state) : []),
  ];
}

function directionsOf({ config }: LayerSpec): Part[] {
  const forward = specOf(config.layer);
  const reversed = { ...forward, config: { ...forward.config, go_backwards: !forward.config.go_backwards } };
  const backward = isJsonObject(config.backward_layer) ? specOf(config.backward_layer) : reversed;
  return Object.entries({ forward, backward }).map(([side, spec]) => [
    `${side}_layer`,
    {
      ...spec,
      entry: { ...spec.entry, shared_object_id: undefined },
      name: `${side}_${spec.name.replace(/^(forward|backward)_/, '')}`,
    },
  ]);
}

const parameters = ['initial_state', 'mask'];

const withOwnCell: LayerKind = {
  parameters,
  parts({ className, name, config }) {
    const settings = Object.entries(config).filter(([key]) => !OWN_SETTINGS.includes(key));
    return [
      [
        'cell',
        {
          className: `${className}Cell`,
          name,
          config: { trainable: true, ...Object.fromEntries(settings) },
          entry: BUILT_IN,
        },
      ],
    ];
  },
  call: recurrent,
};

const NAMES = ['SimpleRNN', 'GRU', 'LSTM', 'CuDNNGRU', 'CuDNNLSTM', 'ConvLSTM1D', 'ConvLSTM2D', 'ConvLSTM3D'];

export const RECURRENT: LayerKinds = {
  ...Object.fromEntries(NAMES.map((name) => [name, withOwnCell])),
  RNN: {
    parameters,
    parts: ({ config }) => [['cell', specOf(config.cell)]],
    call(call) {
      // TF.js repeats its cell's settings in the layer's.
      if (call.writer.isTfjs) call.config.ignore(...Object.keys(call.layer.parts[0].layer.spec.config));
      return recurrent(call);
    },
  },
  Bidirectional: { parameters, parts: directionsOf, call: bidirectional },
};
