// Goes through seeds, and keeps the tally.
import { groupBy } from '../../src/base/arrays.ts';
import { merged } from './graph/graph.mjs';
import { isFailure, verdictsOn } from './verdicts.mjs';

const NATIVE = { kind: 'compiled', target: 'native' };
const GRAPHS_PER_BUILD = 12;
const SEEDS_PER_ROUND = 500;

export class Campaign {
  /** How many verdicts there were, by the kind of form and the outcome. */
  tally = {};
  /** How many graphs had a form that was neither right nor a failure, by the outcome and the reason. */
  excused = {};
  #sandbox;
  #report;
  #formsAmong;
  #isReported;

  /**
   * `report` hears of `{ seed, unjudged }`, and of `{ seed, graph, form, verdict }` for a graph's first verdict that
   * `isReported`. `formsAmong` gives the forms to try, from the usual ones.
   */
  constructor(sandbox, report, { formsAmong = (forms) => forms, isReported = isFailure } = {}) {
    this.#formsAmong = formsAmong;
    this.#isReported = isReported;
    this.#sandbox = sandbox;
    this.#report = report;
  }

  /** `builds` limits how often the C compiler runs. */
  async run(seeds, builds = Infinity) {
    for (let start = 0, left = builds; start < seeds.length; start += SEEDS_PER_ROUND) {
      const compiled = [];
      for (const seed of seeds.slice(start, start + SEEDS_PER_ROUND)) compiled.push(...(await this.#trySeed(seed)));
      for (const batch of batchesOf(compiled)) if (left-- > 0) await this.#tryNatively(batch);
    }
  }

  /** Tries one graph in every form. */
  async replay(name, graph, natively) {
    const usual = (await this.#sandbox.call('everyForm', graph)).value;
    const forms = [...this.#formsAmong(usual), ...(natively ? [NATIVE] : [])];
    const { verdicts, unjudged } = await verdictsOn(this.#sandbox, graph, forms);
    await (unjudged ? this.#report({ seed: name, unjudged }) : this.#record({ seed: name, graph }, forms, verdicts));
  }

  async #record({ seed, graph }, forms, verdicts) {
    for (const [i, { outcome }] of verdicts.entries()) count(this.tally, forms[i].target ?? forms[i].kind, outcome);
    const outcomes = new Map(verdicts.map(({ reason, outcome }) => [reason, outcome]));
    for (const [reason, outcome] of outcomes) if (reason) count(this.excused, outcome, reason);
    const first = verdicts.findIndex(this.#isReported);
    if (first >= 0) await this.#report({ seed, graph, form: forms[first], verdict: verdicts[first] });
  }

  /** Gives the graph, if it compiles rightly for open sizes. */
  async #trySeed(seed) {
    const { value: { graph, forms: all } = {}, error, crash } = await this.#sandbox.call('generate', seed);
    const forms = all && this.#formsAmong(all);
    if (error) throw new Error(`seed ${seed}: ${error}`);
    const { verdicts, unjudged } = graph
      ? await verdictsOn(this.#sandbox, graph, forms)
      : { unjudged: `onnxruntime ends with ${crash} while it is made` };
    count(this.tally, 'graphs', unjudged ? 'unjudged' : 'judged');
    if (unjudged) {
      await this.#report({ seed, graph, unjudged });
      return [];
    }
    await this.#record({ seed, graph }, forms, verdicts);
    const compiled = verdicts[forms.findIndex(({ target }) => target === 'wasm')];
    return ['right', 'unstable'].includes(compiled?.outcome) ? [{ seed, graph }] : [];
  }

  /** Gives whether a graph failed. A batch that fails is halved, until one graph is to blame. */
  async #tryNatively(batch) {
    const graphs = batch.map(({ graph }) => graph);
    const { verdicts, unjudged } =
      batch.length === 1
        ? await verdictsOn(this.#sandbox, graphs[0], [NATIVE])
        : { verdicts: (await this.#sandbox.call('checkTogether', graphs, NATIVE)).value };
    if (unjudged) {
      await this.#report({ seed: batch[0].seed, unjudged });
      return true;
    }
    const fails = verdicts?.some(isFailure) ?? true;
    if (!fails || batch.length === 1) {
      for (const [i, entry] of batch.entries()) await this.#record(entry, [NATIVE], [verdicts[i]]);
      return fails;
    }
    const middle = batch.length >> 1;
    const halves = [await this.#tryNatively(batch.slice(0, middle)), await this.#tryNatively(batch.slice(middle))];
    if (halves.includes(true)) return true;
    const together = { seed: batch.map(({ seed }) => seed).join('+'), graph: merged(graphs) };
    await this.#record(
      together,
      [NATIVE],
      [{ outcome: 'together', detail: 'these fail only when they are one model' }],
    );
    return true;
  }
}

function count(table, row, column) {
  table[row] ??= {};
  table[row][column] = (table[row][column] ?? 0) + 1;
}

function batchesOf(entries) {
  return [...groupBy(entries, ({ graph }) => graph.opset).values()].flatMap((group) => {
    const count = Math.ceil(group.length / GRAPHS_PER_BUILD);
    return Array.from({ length: count }, (_, batch) => group.filter((_, i) => i % count === batch));
  });
}
