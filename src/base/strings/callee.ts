import type * as functions from './functions.ts';

type Functions = typeof functions;
type FunctionName = keyof Functions;

/** One of the functions on strings, with its settings. */
export type Callee = { [Name in FunctionName]: readonly [Name, ...Parameters<Functions[Name]>] }[FunctionName];

export type Element = string | number | bigint;
export type ElementFunction = (...elements: Element[]) => Element | string[];

/** A compiled module's `table` has only the functions that it calls. */
export const functionOf = ([name, ...settings]: Callee, table: Partial<Functions>): ElementFunction =>
  (table[name] as (...settings: unknown[]) => ElementFunction)(...settings);
