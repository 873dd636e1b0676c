// Holds results to those that onnxruntime gives for the source file, with its optimiser off.
import { encodeGraph } from '../graph/encode.mjs';
import { pruned } from '../graph/graph.mjs';
import { Random } from '../random.mjs';
import { openFile, runAll, Unjudged } from './onnxruntime.mjs';
import { disturbingStep, PRECISION } from './rounding.mjs';
import { Stepper } from './stepwise.mjs';

const MAX_SAMPLES = 64;
/** An element may be this many times as far off as it was in any disturbed run. */
const MARGIN = 4;

const typeOf = ({ dtype, dims }) => `${dtype}[${dims.join(', ')}]`;

/** A zero's sign does not count, and nor does a denormal. */
function distance(a, b, dtype) {
  if (a === b || Object.is(a, b)) return 0;
  const gap = typeof a === 'string' ? Infinity : Math.abs(Number(a - b));
  return gap <= PRECISION[dtype]?.tiny ? 0 : Number.isNaN(gap) ? Infinity : gap;
}

/** One run's results under rounding. It is disturbed only as often as it takes to account for a difference. */
class Samples {
  #draw;
  #drawn = [];

  constructor(graph, feeds) {
    const stepper = new Stepper(graph.opset, disturbingStep(Random.seeded(1)));
    const outputsOf = (part) => {
      try {
        return stepper.outputs(part, feeds);
      } catch (error) {
        if (!(error instanceof Unjudged)) throw error;
        if (part.outputs.length === 1) return [undefined];
        return part.outputs.flatMap((output) => outputsOf(pruned({ ...part, outputs: [output] })));
      }
    };
    this.#draw = () => outputsOf(graph);
  }

  /** `test` is given the outputs, without those that rest on a node which rounding made fail. */
  some(test) {
    for (let i = 0; i < MAX_SAMPLES; i++) {
      this.#drawn[i] ??= this.#draw();
      if (test(this.#drawn[i])) return true;
    }
    return false;
  }
}

export class Judge {
  #samples;

  /** Fails with `Unjudged` unless onnxruntime runs the graph, and gives the same for it whole as node by node. */
  static async of(graph) {
    const stepwise = graph.runs.map((feeds) => new Stepper(graph.opset).outputs(graph, feeds));
    if (stepwise.flat().some((result) => !result?.dims)) throw new Unjudged('an output is no tensor');
    const bytes = encodeGraph({ ...graph, outputs: declaredOutputs(graph, stepwise) });
    const whole = await openFile(bytes)
      .then((engine) => runAll(engine, graph))
      .catch(({ message }) => Promise.reject(new Unjudged(`onnxruntime does not run the whole: ${message}`)));
    const judge = new Judge(graph, bytes, stepwise);
    const { outcome, detail } = judge.verdictOn(whole);
    if (outcome !== 'right') throw new Unjudged(`onnxruntime gives another result whole than node by node: ${detail}`);
    return Object.assign(judge, { expected: whole });
  }

  constructor(graph, bytes, expected) {
    this.graph = graph;
    this.bytes = bytes;
    this.expected = expected;
    this.#samples = graph.runs.map((feeds) => new Samples(graph, feeds));
  }

  /** `results` has the outputs of each run that was made. */
  verdictOn(results) {
    let verdict = { outcome: 'right' };
    for (const [run, outputs] of results.entries()) {
      for (const [output, actual] of outputs?.entries() ?? []) {
        const difference = this.#compare(actual, run, output);
        if (!difference) continue;
        const detail = `in run ${run}, ${this.graph.outputs[output].name} ${difference}`;
        const reason = actual.dtype === this.expected[run][output].dtype && this.#instability(run, output);
        if (!reason) return { outcome: 'wrong', run, detail };
        verdict = { outcome: 'unstable', run, detail, reason };
      }
    }
    return verdict;
  }

  /** Why no difference in an output proves anything, where that is so. */
  #instability(run, output) {
    const type = typeOf(this.expected[run][output]);
    const samples = this.#samples[run];
    if (samples.some((sample) => sample[output] && typeOf(sample[output]) !== type))
      return 'rounding alone can change its shape';
    return samples.some((sample) => !sample[output]) && 'rounding alone can lead to a case that is not judged';
  }

  /** The first difference that rounding does not account for, in words. */
  #compare(actual, run, output) {
    const expected = this.expected[run][output];
    const { dtype, values } = expected;
    const isAlike = (other) => other !== undefined && typeOf(other) === typeOf(expected);
    if (!isAlike(actual)) return `is ${typeOf(actual)}, and should be ${typeOf(expected)}`;
    const wrong = values.findIndex((value, i) => {
      const error = distance(actual.values[i], value, dtype);
      const accounts = (sample) => isAlike(sample) && error <= MARGIN * distance(sample.values[i], value, dtype);
      return error > 0 && !this.#samples[run].some((outputs) => accounts(outputs[output]));
    });
    return wrong < 0 ? undefined : `has ${actual.values[wrong]} at ${wrong}, and should have ${values[wrong]}`;
  }
}

/** A valid file gives the type and rank of each output. */
const declaredOutputs = ({ outputs }, runs) =>
  outputs.map(({ name }, i) => {
    const { dtype, dims } = runs[0][i];
    return {
      name,
      dtype,
      shape: runs.every((run) => run[i].dims.length === dims.length) ? dims.map(() => '?') : undefined,
    };
  });
