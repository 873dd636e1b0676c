// The text form, which parse.ts reads back. docs/architecture.md shows it.
import { getOrInsert } from '../base/arrays.ts';
import { type Scalar, Tensor } from '../base/tensor.ts';
import type { DimSymbol } from '../dim/index.ts';
import { type AttrValue, sameAttr } from './attrs.ts';
import { Constant } from './builtins.ts';
import type { Node, Region, Value } from './graph.ts';
import { formatType } from './types.ts';

export interface PrintOptions {
  /** Larger tensors are shown without their elements, and then do not parse back. */
  readonly maxElements?: number;
  /** Whether results show their types. */
  readonly types?: boolean;
}

/** Constants this small are written where they are used. */
const MAX_INLINE_ELEMENTS = 8;

/** The shortest decimal that reads back as the same float32. */
function formatFloat32(value: number): string {
  for (let digits = 1; digits < 9 && Number.isFinite(value); digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

function formatScalar(value: Scalar, single: boolean): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (Object.is(value, -0)) return '-0';
  return single && typeof value === 'number' ? formatFloat32(value) : String(value);
}

class Printer {
  readonly #options: PrintOptions;
  readonly #names = new Map<Value, string>();
  readonly #taken = new Set<string>();
  readonly #freshNames = new Map<string, string>();
  #serial = 0;

  constructor(options: PrintOptions) {
    this.#options = options;
  }

  region(region: Region, indent: string): string {
    const params = region.params.map((param) => this.#definition(param, true));
    const inner = `${indent}  `;
    const lines = region.nodes().flatMap((node) => (this.#isInline(node) ? [] : [this.#node(node, inner)]));
    lines.push(`return ${region.results.map((result) => this.#use(result)).join(', ')}`.trimEnd());
    return `(${params.join(', ')}) {\n${lines.map((line) => `${inner}${line}\n`).join('')}${indent}}`;
  }

  #isInline(node: Node | undefined): boolean {
    return node?.is(Constant) === true && node.attrs.value.size <= MAX_INLINE_ELEMENTS;
  }

  #node(node: Node, indent: string): string {
    const inputs = node.inputs.slice(0, node.inputs.findLastIndex(Boolean) + 1).map((input) => this.#use(input));
    const attrs = Object.entries(node.op.attrs).flatMap(([name, { kind, default: fallback }]) => {
      const value = node.attrs[name];
      const usual = kind === 'float' && typeof fallback === 'number' ? Math.fround(fallback) : fallback;
      return value === undefined || sameAttr(value, usual)
        ? []
        : [`${name}=${this.#attr(value, kind.startsWith('float'))}`];
    });
    const results = node.outputs.map((output) => this.#definition(output, this.#options.types ?? true));
    const regions = node.regions.map((region) => ` ${this.region(region, indent)}`);
    return `${results.length > 0 ? `${results.join(', ')} = ` : ''}${node.op.name}(${[...inputs, ...attrs].join(', ')})${regions.join('')}`;
  }

  #attr(value: AttrValue, single: boolean): string {
    if (value instanceof Tensor) return this.#tensor(value);
    if (Array.isArray(value)) return `[${value.map((item) => formatScalar(item, single)).join(', ')}]`;
    if (typeof value === 'object') return '...';
    return typeof value === 'boolean' ? String(value) : formatScalar(value, single);
  }

  #tensor(tensor: Tensor): string {
    const shown = tensor.size <= (this.#options.maxElements ?? Infinity);
    const elements = shown
      ? Array.from(tensor.values(), (value) => formatScalar(value, tensor.dtype === 'float32'))
      : ['...'];
    return `${tensor.dtype}[${tensor.dims.join(', ')}]{${elements.join(', ')}}`;
  }

  #definition(value: Value, typed: boolean): string {
    const hint = value.name?.replace(/[^\w.]/g, '_');
    let name = hint;
    while (!name || this.#taken.has(name)) name = hint ? `${hint}.${this.#serial++}` : String(this.#serial++);
    this.#taken.add(name);
    this.#names.set(value, `%${name}`);
    return typed ? `%${name}: ${formatType(value.type, (symbol) => this.#symbol(symbol))}` : `%${name}`;
  }

  #use(value: Value | undefined): string {
    if (value?.constant && this.#isInline(value.producer)) return this.#tensor(value.constant);
    return value ? (this.#names.get(value) ?? '%<undefined>') : '_';
  }

  #symbol({ key, name }: DimSymbol): string {
    if (name === undefined) return getOrInsert(this.#freshNames, key, () => `?${this.#freshNames.size}`);
    return /^[a-z]\w*$/i.test(name) ? name : JSON.stringify(name);
  }
}

export const printGraph = (region: Region, options: PrintOptions = {}): string =>
  new Printer(options).region(region, '');
