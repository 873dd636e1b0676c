// Elements as data. A file gets them as escaped text and a page as DOM nodes, so a model's text is never parsed.
import { printable } from '../../base/text.ts';

export interface Markup {
  readonly tag: string;
  readonly attributes: Readonly<Record<string, string | number>>;
  readonly children: readonly (Markup | string)[];
}

export const markup = (tag: string, attributes: Markup['attributes'], ...children: Markup['children']): Markup => ({
  tag,
  attributes,
  children,
});

/** For text and for attributes. XML has no spelling at all for lone surrogates, U+FFFE and U+FFFF. */
export const escapeText = (text: string): string =>
  printable(text)
    .replace(/[\p{Surrogate}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

export function serialize(node: Markup | string): string {
  if (typeof node === 'string') return escapeText(node);
  const attributes = Object.entries(node.attributes).map(([name, value]) => ` ${name}="${escapeText(String(value))}"`);
  const start = node.tag + attributes.join('');
  return node.children.length === 0
    ? `<${start}/>`
    : `<${start}>${node.children.map(serialize).join('')}</${node.tag}>`;
}
