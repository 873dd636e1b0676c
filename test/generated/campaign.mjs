// Goes through seeds, and keeps the tally.
import { groupBy } from '../../src/base/arrays.ts';
import { isFailure, verdictsOn } from './verdicts.mjs';

const NATIVE = { kind: 'compiled', target: 'native' };
const GRAPHS_PER_BUILD = 12;
const SEEDS_PER_ROUND = 500;

export class Campaign {
  /** How many verdicts there were, by the kind of form and the outcome. */
  tally = {};
  #sandbox;
  #report;
  #isWanted;

  /** `report` hears of `{ seed, graph, form, verdict }` for each failure, and of `{ seed, unjudged }`. */
  constructor(sandbox, report, isWanted = () => true) {
    this.#isWanted = isWanted;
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
    const forms = [...(await this.#sandbox.call('everyForm', graph)).value, ...(natively ? [NATIVE] : [])];
    const { verdicts, unjudged } = await verdictsOn(this.#sandbox, graph, forms);
    await (unjudged ? this.#report({ seed: name, unjudged }) : this.#record({ seed: name, graph }, forms, verdicts));
  }

  #count(kind, outcome) {
    this.tally[kind] ??= {};
    this.tally[kind][outcome] = (this.tally[kind][outcome] ?? 0) + 1;
  }

  async #record({ seed, graph }, forms, verdicts) {
    for (const [i, { outcome }] of verdicts.entries()) this.#count(forms[i].target ?? forms[i].kind, outcome);
    const first = verdicts.findIndex(isFailure);
    if (first >= 0) await this.#report({ seed, graph, form: forms[first], verdict: verdicts[first] });
  }

  /** Gives the graph, if it compiles rightly for open sizes. */
  async #trySeed(seed) {
    const { value: { graph, forms: all } = {}, error, crash } = await this.#sandbox.call('generate', seed);
    const forms = all?.filter(this.#isWanted);
    if (error) throw new Error(`seed ${seed}: ${error}`);
    const { verdicts, unjudged } = graph
      ? await verdictsOn(this.#sandbox, graph, forms)
      : { unjudged: `onnxruntime ends with ${crash} while it is made` };
    this.#count('graphs', unjudged ? 'unjudged' : 'judged');
    if (unjudged) {
      await this.#report({ seed, graph, unjudged });
      return [];
    }
    await this.#record({ seed, graph }, forms, verdicts);
    const compiled = verdicts[forms.findIndex(({ target }) => target === 'wasm')];
    return ['right', 'unstable'].includes(compiled?.outcome) ? [{ seed, graph }] : [];
  }

  /** A batch that fails is halved, until one graph is to blame. */
  async #tryNatively(batch) {
    if (batch.length === 1)
      return this.#record(batch[0], [NATIVE], (await verdictsOn(this.#sandbox, batch[0].graph, [NATIVE])).verdicts);
    const { value: verdicts } = await this.#sandbox.call(
      'checkTogether',
      batch.map(({ graph }) => graph),
      NATIVE,
    );
    if (verdicts && !verdicts.some(isFailure)) {
      for (const { outcome } of verdicts) this.#count('native', outcome);
      return;
    }
    this.#count('batches', 'halved');
    await this.#tryNatively(batch.slice(0, batch.length >> 1));
    await this.#tryNatively(batch.slice(batch.length >> 1));
  }
}

function batchesOf(entries) {
  return [...groupBy(entries, ({ graph }) => graph.opset).values()].flatMap((group) => {
    const count = Math.ceil(group.length / GRAPHS_PER_BUILD);
    return Array.from({ length: count }, (_, batch) => group.filter((_, i) => i % count === batch));
  });
}
