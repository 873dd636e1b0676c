// Python's own operators, as the rows of the table that stand for them.
import type { Builder } from '../../ir/builder.ts';
import { callOperator } from './aten/dispatch.ts';
import type { Machine } from './machine/control.ts';
import type { IValue } from './machine/values.ts';

const OPERATORS: Readonly<Record<string, string>> = {
  or: '__or__',
  and: '__and__',
  not: '__not__',
  neg: 'neg',
  '==': 'eq',
  '!=': 'ne',
  '<': 'lt',
  '<=': 'le',
  '>': 'gt',
  '>=': 'ge',
  '+': 'add',
  '-': 'sub',
  '*': 'mul',
  '/': 'div',
  '//': 'floordiv',
  '%': 'remainder',
  '**': 'python::pow',
};

export const applyOperator = (machine: Machine, b: Builder, operator: string, operands: readonly IValue[]): IValue =>
  callOperator(machine, b, OPERATORS[operator], ...operands);
