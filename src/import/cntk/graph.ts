// A saved model with its blocks opened. An edge is the uid of a variable, or of an output of a primitive.
import { range } from '../../base/arrays.ts';
import { fail, type SourceNode } from '../../base/errors.ts';
import { reachable } from '../../base/traversal.ts';
import type { Composite, Primitive, Variable } from '../../codec/cntk/composite.ts';

export const outputUid = ({ uid }: Pick<Primitive, 'uid'>, index = 0): string => `${uid}_Output_${index}`;

export const isDelay = ({ op }: Primitive): boolean => op === 'PastValue' || op === 'FutureValue';

export const sourceNodeOf = ({ name, uid, op, block }: Primitive): SourceNode => ({
  name: name || uid,
  op: block?.op ?? op,
});

/** A softmax along one axis is saved as a block of its arithmetic, and is better read whole. */
function closed(node: Primitive): Primitive {
  const { block, attributes } = node;
  const isSoftmax = (block?.op === 'Softmax' || block?.op === 'LogSoftmax') && attributes.has('axis');
  return isSoftmax ? { ...node, op: block.op, inputs: [...block.bindings.values()], block: undefined } : node;
}

export class Graph {
  readonly composite: Composite;
  /** For each placeholder of a block, what is passed for it. */
  readonly #bindings = new Map<string, string>();
  readonly #declared = new Map<string, Variable>();
  readonly #cuts = new Set<string>();

  constructor(saved: Composite) {
    const composite = { ...saved, functions: new Map([...saved.functions].map(([uid, node]) => [uid, closed(node)])) };
    this.composite = composite;
    for (const { block } of composite.functions.values()) {
      for (const [inner, outer] of block?.bindings ?? []) {
        if ((this.#bindings.get(inner) ?? outer) !== outer) fail('invalid-model', `two blocks bind '${inner}'`);
        this.#bindings.set(inner, outer);
      }
    }
    for (const variable of composite.variables.values())
      if (this.ownerOf(variable.uid)) this.#declared.set(this.edge(variable.uid), variable);
  }

  function(uid: string): Primitive {
    return this.composite.functions.get(uid) ?? fail('invalid-model', `the function '${uid}' is missing`);
  }

  /** The function that an output's uid names, be it a block. */
  ownerOf(uid: string): { owner: Primitive; index: number } | undefined {
    const [, name, index] = /^(.*)_Output_(\d+)$/s.exec(uid) ?? [];
    const owner = this.composite.functions.get(name);
    return owner && { owner, index: Number(index) };
  }

  /** Follows a uid into and out of blocks, and through Combine, which makes no values of its own. */
  edge(uid: string): string {
    const seen = new Set<string>();
    for (let at = uid; !seen.has(at); ) {
      seen.add(at);
      const { owner, index = 0 } = this.ownerOf(at) ?? {};
      const passed = owner?.op === 'Combine' ? owner.inputs[index] : this.#bindings.get(at);
      const next = owner?.block ? outputUid({ uid: owner.block.root }, index) : passed;
      if (next !== undefined) at = next;
      else if (owner ? owner.op !== 'Combine' : this.composite.variables.has(at)) return at;
      else fail('invalid-model', `nothing makes '${at}'`);
    }
    return fail('invalid-model', `'${uid}' stands for itself`);
  }

  inputsOf(node: Primitive): string[] {
    return node.inputs.map((uid) => this.edge(uid));
  }

  /** Absent for a variable, and where the graph is cut. */
  producerOf(edge: string): Primitive | undefined {
    return this.#cuts.has(edge) ? undefined : this.ownerOf(edge)?.owner;
  }

  /** The file gives the types of a few outputs only, but of one at least on every cycle. */
  declarationOf(edge: string): Variable | undefined {
    return this.#declared.get(edge);
  }

  cutAt(edge: string): void {
    this.#cuts.add(edge);
  }

  /** The uids of a function's outputs, as CNTK has them. */
  outputsOf(node: Primitive): readonly string[] {
    if (node.op === 'Combine') return node.inputs;
    const blocks = new Set<Primitive>();
    let inner = node;
    for (; inner.block; inner = this.function(inner.block.root)) {
      if (blocks.has(inner)) fail('invalid-model', `the block '${inner.uid}' holds itself`);
      blocks.add(inner);
    }
    const hasMask = inner.op === 'UnpackSequence' && !inner.attributes.get('sequenceUnpackSuppressMaskOutput');
    const count = inner.op === 'Combine' ? inner.inputs.length : hasMask || inner.op === 'TopK' ? 2 : 1;
    return range(count).map((index) => outputUid(node, index));
  }

  /** The edges that these depend on, with themselves. */
  upstreamOf(edges: readonly string[]): Set<string> {
    return reachable(edges, (edge) => {
      const node = this.producerOf(edge);
      return node ? this.inputsOf(node) : [];
    });
  }
}
