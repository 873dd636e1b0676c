// Pages are built from nodes and never from strings of HTML, so that a model's text stays text.

import type { Markup } from '../analysis/diagram/markup.ts';
import { printable } from '../base/text.ts';

export type Child = Node | string | false | undefined;
type Properties<E> = Partial<Omit<E, 'style' | 'children'>>;

const toNodes = (children: readonly Child[]): (Node | string)[] =>
  children.flatMap((child) => (!child ? [] : [typeof child === 'string' ? printable(child) : child]));

/** Replaces what an element holds. */
export function fill(parent: Element, children: readonly Child[]): void {
  parent.replaceChildren();
  for (const node of toNodes(children)) parent.append(node);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<HTMLElementTagNameMap[Tag]> = {},
  ...children: readonly Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, children);
  return made;
}

export function svgElement({ tag, attributes, children }: Markup): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  fill(
    made,
    children.map((child) => (typeof child === 'string' ? child : svgElement(child))),
  );
  return made;
}

export const button = (text: Child, onclick: () => void, properties: Properties<HTMLButtonElement> = {}) =>
  element('button', { type: 'button', onclick, ...properties }, text);

/** Names and values in two columns. */
export const pairList = (pairs: readonly (readonly [Child, Child])[]): HTMLElement =>
  element('dl', {}, ...pairs.flatMap(([name, value]) => [element('dt', {}, name), element('dd', {}, value)]));

export const byId = <E extends HTMLElement>(id: string): E => document.getElementById(id) as E;
