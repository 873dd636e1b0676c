import type { Atom, Dim, DimSymbol } from './polynomial.ts';

export type SymbolNamer = (symbol: DimSymbol) => string;

const plainName: SymbolNamer = (symbol) => symbol.name ?? '?';

/** Such as `2*T - 1` or `floorDiv(N + 1, 2)`. */
export function format(dim: Dim, nameOf: SymbolNamer = plainName): string {
  if (typeof dim === 'number') return String(dim);
  const formatAtom = (atom: Atom): string =>
    atom.kind === 'symbol' ? nameOf(atom) : `${atom.kind}(${atom.operands.map((x) => format(x, nameOf)).join(', ')})`;
  const constantLast = dim.terms.toSorted((a, b) => Math.sign(b.factors.length) - Math.sign(a.factors.length));
  const terms = constantLast.map(({ coefficient, factors }, i) => {
    const size = Math.abs(coefficient);
    const body = [...(size === 1 && factors.length > 0 ? [] : [size]), ...factors.map(formatAtom)].join('*');
    return i === 0 ? `${coefficient < 0 ? '-' : ''}${body}` : ` ${coefficient < 0 ? '-' : '+'} ${body}`;
  });
  return terms.join('');
}
