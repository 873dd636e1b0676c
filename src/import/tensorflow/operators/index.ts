// The operators that only compute: no control flow, variables, lists or placeholders.
import type { Converter, Converters } from '../converter.ts';

const TABLES: readonly Converters[] = [];

export const OPERATORS: ReadonlyMap<string, Converter> = new Map(TABLES.flatMap((table) => Object.entries(table)));
