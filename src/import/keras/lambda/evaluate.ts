// Takes the steps of a Lambda's function, with the graph's values in the place of tensors.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { checkCount } from '../../../base/limits.ts';
import type { PythonFunction, Step } from '../../../codec/python/decompile.ts';
import type { Constant } from '../../../codec/python/marshal.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call } from '../call.ts';
import { Modules, staticShape } from './modules.ts';
import { checkLength, isSequence, itemsOf, Named, Opaque, type PythonObject, refuse, Slice } from './objects.ts';
import { applyOperator, chain } from './operators.ts';

function fromConstant(whole: Constant): PythonObject {
  let count = 0;
  const convert = (item: Constant, depth: number): PythonObject => {
    checkLength(++count);
    checkCount('nesting', depth, "a function's constants are nested");
    const all = (parts: readonly Constant[]) => parts.map((part) => convert(part, depth + 1));
    if (typeof item !== 'object' || item === null) return item;
    if (item instanceof Uint8Array) return new Opaque('bytes');
    if (!('type' in item)) return all(item);
    if (item.type === 'slice') return new Slice(all(item.bounds));
    return item.type === 'ellipsis' ? new Named('Ellipsis') : new Opaque(`a constant of type ${item.type}`);
  };
  return convert(whole, 0);
}

/** A tensor's shape is a list here, and each size an int. */
function attributeOf(item: PythonObject, name: string): PythonObject {
  if (item instanceof KerasTensor) {
    if (name === 'shape') return staticShape(item);
    if (name === 'get_shape') return () => staticShape(item);
    if (name === 'dtype') return item.value.dtype;
    if (name === 'ndim') return BigInt(item.value.rank);
  }
  // Only the results of `top_k` have these.
  if (isSequence(item) && item.length === 2 && (name === 'values' || name === 'indices'))
    return item[name === 'values' ? 0 : 1];
  if (isSequence(item) && name === 'as_list') return () => item;
  if (isSequence(item) && (name === 'rank' || name === 'ndims')) return BigInt(item.length);
  if ((typeof item === 'bigint' || item instanceof Opaque) && name === 'value') return item;
  return refuse(`reads the attribute '${name}' of`, item);
}

export function evaluate(
  call: Call,
  { steps, result }: PythonFunction,
  variables: ReadonlyMap<string, PythonObject>,
): PythonObject {
  const modules = new Modules(call, steps);
  const tf = (name: string, args: readonly PythonObject[]) => modules.call(new Named(`tf.${name}`), args, {});
  const take = (step: Step, operands: readonly PythonObject[]): PythonObject => {
    const [first, ...rest] = operands;
    switch (step.kind) {
      case 'constant':
        return fromConstant(step.value);
      case 'variable': {
        const item = variables.get(step.name);
        return item === undefined ? fail('unsupported', `the file has no value for the variable '${step.name}'`) : item;
      }
      case 'global':
        return modules.global(step.name);
      case 'module':
        return modules.imported(step.name);
      case 'attribute':
        return first instanceof Named ? modules.member(first, step.name) : attributeOf(first, step.name);
      case 'operator':
        return applyOperator(step.symbol, operands, tf);
      case 'call': {
        if (typeof first === 'function' && rest.length === 0) return first();
        const named = rest.splice(rest.length - step.keywords.length);
        const kwargs = Object.fromEntries(range(named.length).map((i) => [step.keywords[i], named[i]]));
        const terms =
          first instanceof Named &&
          first.path === 'sum' &&
          rest.length === 1 &&
          named.length === 0 &&
          itemsOf(operands[1]);
        if (terms) return terms.reduce((total, term) => applyOperator('+', [total, term], tf), 0n);
        return first instanceof Named ? modules.call(first, rest, kwargs) : refuse('calls', first);
      }
      case 'item': {
        const items = itemsOf(first);
        return items?.length === step.count ? items[step.index] : refuse(`unpacks ${step.count} items from`, first);
      }
      case 'sequence':
        return operands;
      case 'chain':
        return chain(operands);
      case 'slice':
        return new Slice(operands);
    }
  };
  const results: PythonObject[] = [];
  for (const step of steps)
    results.push(
      take(
        step,
        step.operands.map((operand) => results[operand]),
      ),
    );
  return results[result];
}
