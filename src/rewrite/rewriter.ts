// Applies rules and keeps the record of them. Both drivers, and every pass, change a graph through this.
import { assert, checkAborted, isError, locate, type SourceNode } from '../base/errors.ts';
import { Builder } from '../ir/builder.ts';
import { erase, eraseIfDead, isDead, replaceUses, turnIntoTrap } from '../ir/edit.ts';
import { hasEffect, isUsed, type Node, type Region } from '../ir/graph.ts';
import { inferNode, normalizeNode } from '../ir/infer.ts';
import { asList, Refusal, refuse } from '../ir/op.ts';
import { verify } from '../ir/verify.ts';
import type { Outcome, Rule } from './rule.ts';

export interface RewriteEvent {
  readonly rule: string;
  readonly op: string;
  readonly sources: readonly SourceNode[];
  /** Why the rule did not apply. Absent where it did. */
  readonly refusal?: string;
  /** Which optional rewrite it is, from 1, as `stopAfter` counts them. */
  readonly number?: number;
}

export interface RewriteOptions {
  readonly trace?: (event: RewriteEvent) => void;
  /** Apply only this many optional rewrites: for bisecting. */
  readonly stopAfter?: number;
  /** Run the verifier after each rewrite. */
  readonly verifyEach?: boolean;
  readonly signal?: AbortSignal;
}

/** A step of a pipeline. It changes the graph in place. */
export type Pass = (graph: Region, rewriter: Rewriter) => void;

/** More would cost memory in long fused chains, and tell a reader nothing. */
const MAX_SOURCES = 8;

/** The nodes that were added between `previous` and `node`. */
function addedBefore(node: Node, previous: Node | undefined): Node[] {
  const added: Node[] = [];
  for (let at = node.previous; at && at !== previous; at = at.previous) added.push(at);
  return added;
}

function topOf(region: Region): Region {
  return region.owner ? topOf(region.owner.parent) : region;
}

export class Rewriter {
  /** How many optional rewrites have been applied. */
  count = 0;
  readonly #options: RewriteOptions;

  constructor(options: RewriteOptions = {}) {
    this.#options = options;
  }

  run(graph: Region, passes: readonly Pass[]): void {
    for (const pass of passes) pass(graph, this);
  }

  /** Tries an optional rule on a node, and says whether it applied. */
  attempt(rule: Rule, node: Node): boolean {
    if (this.count >= (this.#options.stopAfter ?? Infinity) || this.apply(rule, node, this.count + 1) !== true)
      return false;
    this.count++;
    return true;
  }

  /** Tries a rule whatever `stopAfter` says. Gives `true` where it applied. */
  apply(rule: Rule, node: Node, number?: number): true | Refusal | undefined {
    const { previous } = node;
    const outcome = this.#propose(rule, node);
    if (!outcome && node.previous === previous) return undefined;
    const added = addedBefore(node, previous);
    const replacement = outcome && !(outcome instanceof Refusal) ? asList(outcome) : undefined;
    const changes =
      replacement &&
      (node.outputs.some((output, i) => isUsed(output) && replacement[i] !== output) ||
        (!rule.forwards && hasEffect(node)));
    const refusal = outcome instanceof Refusal ? outcome : undefined;
    if (changes || refusal) {
      const detail = refusal ? { refusal: refusal.reason } : { number };
      this.#options.trace?.({ rule: rule.name, op: node.op.name, sources: node.sources, ...detail });
    }
    if (!changes) {
      added.forEach(erase);
      return refusal;
    }

    for (const [i, output] of node.outputs.entries()) {
      if (!isUsed(output)) continue;
      const value = replacement[i];
      assert(value, `the rule '${rule.name}' left out a result that is used`);
      assert(
        value.dtype === output.dtype || output.dtype === 'unknown',
        `the rule '${rule.name}' changed an element type`,
      );
      replaceUses(output, value);
    }
    const absorbed = node.operands.flatMap((operand) => operand.producer ?? []);
    if (rule.forwards ? isDead(node) : !node.outputs.some(isUsed)) erase(node);
    for (const other of [...added, ...absorbed]) eraseIfDead(other);
    this.#inheritSources(
      replacement.flatMap((value) => value?.producer ?? []).filter((made) => added.includes(made)),
      absorbed,
    );
    if (this.#options.verifyEach) verify(topOf(node.parent));
    return true;
  }

  /**
   * Calls `visit` on each live node in order, regions before their owner, with its types up to date. Where
   * `visit` says that it rewrote the node, the nodes that it added are visited next. Says whether any did.
   */
  sweep(region: Region, visit: (node: Node) => boolean): boolean {
    let changed = false;
    let node = region.first;
    while (node.next) {
      checkAborted(this.#options.signal);
      if (isDead(node)) eraseIfDead(node);
      if (node.erased) {
        node = node.next;
        continue;
      }
      if (node.stale) inferNode(node);
      else normalizeNode(node);
      if (node.regions.length > 0 && this.#sweepRegions(node, visit)) {
        changed = true;
        inferNode(node);
      }
      const { previous } = node;
      if (!visit(node)) {
        node = node.next;
        continue;
      }
      changed = true;
      let resume = previous;
      while (resume?.erased) resume = resume.previous;
      node = resume?.next ?? region.first;
    }
    return changed;
  }

  #sweepRegions(owner: Node, visit: (node: Node) => boolean): boolean {
    const changes = owner.regions.map((region) => {
      try {
        return this.sweep(region, visit);
      } catch (error) {
        if (!owner.op.branches || !isError(error, 'ill-typed', 'runtime')) throw error;
        turnIntoTrap(region, error.message);
        return true;
      }
    });
    return changes.includes(true);
  }

  #propose(rule: Rule, node: Node): Outcome {
    try {
      return rule.apply(node, new Builder(node));
    } catch (error) {
      if (isError(error, 'unknown-rank')) return refuse(error.reason);
      throw locate(error, { node: node.sources[0] });
    }
  }

  /** A node that has swallowed the producers of its operands answers for their source nodes too. */
  #inheritSources(heirs: readonly Node[], absorbed: readonly Node[]): void {
    const inherited = absorbed.filter((node) => node.erased && node.inputs.length > 0).flatMap((node) => node.sources);
    if (inherited.length === 0) return;
    for (const heir of heirs) heir.sources = [...new Set([...heir.sources, ...inherited])].slice(0, MAX_SOURCES);
  }
}
