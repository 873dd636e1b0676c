// Each operator's operands, attributes and element types, at every opset that can be written.
//
// A row of the table is `Name version|inputs|outputs|attributes|constraints`, where `"` repeats the row before and
// a row of only a name and a version retires the operator. A port is a type or a type variable, with `?` if it is
// optional and `*` if it repeats. `!` marks a required attribute. `T=floats/float64` allows T to be any of the
// group `floats`, of which onnxruntime has no kernel for float64. A row ends at a semicolon, or with its line.
import { getOrInsert, groupBy } from '../../base/arrays.ts';
import { SIGNATURE_TABLE, TYPE_GROUPS } from './signature-table.ts';

export interface FormalPort {
  /** Ports with one variable have one element type. */
  readonly variable: string;
  readonly optional: boolean;
  readonly variadic: boolean;
  /** Element types, with `list` and `optional` where the port takes those. */
  readonly allowed: ReadonlySet<string>;
  /** The allowed types that onnxruntime cannot run. */
  readonly lacking: ReadonlySet<string>;
}

export interface Signature {
  readonly since: number;
  readonly inputs: readonly FormalPort[];
  readonly outputs: readonly FormalPort[];
  /** Whether each attribute is required. */
  readonly attributes: ReadonlyMap<string, boolean>;
}

const words = (text: string): string[] => text.match(/[^ ,]+/g) ?? [];

const expand = (text: string): string[] =>
  words(text).flatMap((word) => (Object.hasOwn(TYPE_GROUPS, word) ? expand(TYPE_GROUPS[word]) : word));

function parseSignature(since: number, [inputs, outputs, attributes, constraints]: readonly string[]): Signature {
  const variables = new Map(constraints.split(' ').map((entry) => entry.split('=') as [string, string]));
  const port = (word: string): FormalPort => {
    const variable = word.replace(/[?*]$/, '');
    const [allowed, lacking = ''] = (variables.get(variable) ?? variable).split('/');
    return {
      variable,
      optional: word.endsWith('?'),
      variadic: word.endsWith('*'),
      allowed: new Set(expand(allowed)),
      lacking: new Set(expand(lacking)),
    };
  };
  return {
    since,
    inputs: words(inputs).map(port),
    outputs: words(outputs).map(port),
    attributes: new Map(words(attributes).map((word) => [word.replace('!', ''), word.endsWith('!')])),
  };
}

const ROWS = groupBy(SIGNATURE_TABLE.trim().split(/\n|; /), (row) => row.slice(0, row.indexOf(' ')));
const histories = new Map<string, (readonly [since: number, signature: Signature | undefined])[]>();

function parseHistory(type: string) {
  let above: string[] = [];
  return (ROWS.get(type) ?? []).map((row) => {
    const [heading, ...columns] = row.split('|');
    const since = Number(heading.slice(type.length));
    if (columns.length === 0) return [since, undefined] as const;
    above = columns.map((column, i) => (column === '"' ? above[i] : column));
    return [since, parseSignature(since, above)] as const;
  });
}

/** The names of all the operators in ONNX's default domain. */
export const STANDARD_OPERATORS: readonly string[] = [...ROWS.keys()];

/** Nothing where the opset lacks the operator. */
export const signatureOf = (type: string, opset: number): Signature | undefined =>
  getOrInsert(histories, type, () => parseHistory(type)).findLast(([since]) => since <= opset)?.[1];

export const portAt = (ports: readonly FormalPort[], position: number): FormalPort | undefined =>
  ports[position] ?? (ports.at(-1)?.variadic ? ports.at(-1) : undefined);
