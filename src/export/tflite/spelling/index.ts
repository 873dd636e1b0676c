import type { Node } from '../../../ir/graph.ts';
import { asList, Refusal, refuse } from '../../../ir/op.ts';
import type { Operand } from '../calls.ts';
import type { Runtime } from '../kernels.ts';
import { CONTROL } from './control.ts';
import { ELEMENTWISE } from './elementwise.ts';
import { LAYERS } from './layers.ts';
import { RANDOM } from './random.ts';
import { SLICES } from './slices.ts';
import { TENSORS } from './tensors.ts';

const SPELLINGS = new Map([...ELEMENTWISE, ...SLICES, ...TENSORS, ...LAYERS, ...RANDOM, ...CONTROL]);

/** The calls that give a node's results, whether or not the runtime has kernels for them. */
export function spell(node: Node, runtime: Runtime): readonly Operand[] | Refusal {
  const spelled = SPELLINGS.get(node.op)?.(node as Node<never>, runtime) ?? refuse(`TFLite has no ${node.op.name}`);
  return spelled instanceof Refusal ? spelled : asList(spelled);
}
