// The only code that changes a graph's links, so that use lists stay true.
import { assert } from '../base/errors.ts';
import { Trap } from './builtins.ts';
import { hasEffect, isUsed, Node, Region, Value } from './graph.ts';
import { sameType, type Type } from './types.ts';

export function insertBefore(node: Node, anchor: Node): void {
  node.previous = anchor.previous;
  node.next = anchor;
  if (anchor.previous) anchor.previous.next = node;
  else anchor.parent.first = node;
  anchor.previous = node;
  for (const value of node.inputs) value?.users.add(node);
  for (const region of node.regions) region.owner = node;
}

function unlink(node: Node): void {
  if (node.previous) node.previous.next = node.next;
  else if (node.next) node.parent.first = node.next;
  if (node.next) node.next.previous = node.previous;
}

/** The caller sees to it that operands still come before their users. */
export function moveBefore(node: Node, anchor: Node): void {
  unlink(node);
  insertBefore(node, anchor);
}

export function setInputs(node: Node, inputs: readonly (Value | undefined)[]): void {
  for (const value of node.inputs) value?.users.delete(node);
  for (const value of inputs) value?.users.add(node);
  node.inputs = inputs;
  node.stale = true;
}

export const setResults = (region: Region, results: readonly Value[]): void => setInputs(region.end, results);

export function setType(value: Value, type: Type): void {
  if (sameType(value.type, type)) return;
  value.type = type;
  for (const user of value.users) user.stale = true;
}

export function replaceUses(value: Value, replacement: Value): void {
  if (value === replacement) return;
  assert(value.region === replacement.region, 'a replacement comes from another region');
  const retyped = !sameType(value.type, replacement.type);
  for (const user of value.users) {
    user.inputs = user.inputs.map((input) => (input === value ? replacement : input));
    user.stale ||= retyped;
    replacement.users.add(user);
  }
  value.users.clear();
  replacement.name ??= value.name;
}

/** An erased node keeps its `next`, so a walk that stands on it can go on. */
export function erase(node: Node): void {
  unlink(node);
  for (const value of node.inputs) value?.users.delete(node);
  node.erased = true;
}

export const isDead = (node: Node): boolean => !node.erased && !node.outputs.some(isUsed) && !hasEffect(node);

/** Erases a node that nothing uses, and then all that only it used. */
export function eraseIfDead(root: Node): void {
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (!isDead(node)) continue;
    erase(node);
    for (const value of node.inputs) if (value?.producer) pending.push(value.producer);
  }
}

export function eraseDeadNodes(region: Region): void {
  for (const node of region.nodes().reverse()) {
    if (isDead(node)) erase(node);
    else node.regions.forEach(eraseDeadNodes);
  }
}

/** Empties a branch that cannot run, leaving a `Trap` that says why. */
export function turnIntoTrap(region: Region, message: string): void {
  setResults(region, []);
  region.nodes().forEach(erase);
  insertBefore(new Node(Trap, [], { message }, [], region), region.end);
}

/** A deep copy. Its nodes are stale, so inference gives them symbols of their own. */
export function cloneRegion(region: Region): Region {
  const copy = new Region();
  const copies = new Map<Value | undefined, Value>(
    region.params.map((param) => [param, copy.addParam(param.type, param.name)]),
  );
  const copied = (values: readonly (Value | undefined)[]) => values.map((value) => copies.get(value));
  for (const node of region.nodes()) {
    const twin = new Node(node.op, copied(node.inputs), node.attrs, node.regions.map(cloneRegion), copy);
    twin.sources = node.sources;
    twin.outputs = node.outputs.map((output) => {
      const value = Object.assign(new Value(output.type, copy, twin), { name: output.name });
      copies.set(output, value);
      return value;
    });
    insertBefore(twin, copy.end);
  }
  setInputs(copy.end, copied(region.results));
  return copy;
}
