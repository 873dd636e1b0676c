// The page's forms, read as the library's options.
import type { Inspection, PortReport } from '../../analysis/inspect/index.ts';
import { fail } from '../../base/errors.ts';
import type { Spelling } from '../../base/option-names.ts';
import type { OnnxOptions } from '../../pipelines/convert.ts';
import { parseNames, parsePin, parseShape } from '../../pipelines/notation.ts';
import { byId, element, fill } from '../dom.ts';
import type { Reading } from './jobs.ts';

const SHAPE = 'shape of ';

function fieldsOf(form: string): (name: string) => string | undefined {
  const data = new FormData(byId<HTMLFormElement>(form));
  return (name) => String(data.get(name) ?? '').trim() || undefined;
}

/** From `a=1 b=[2, 3]`. */
function pairsIn<T>(text: string | undefined, parse: (value: string) => T): Record<string, T> | undefined {
  const pairs = text?.split(/\s+(?=[^\s=]+=)/).map((pair) => {
    const [, name, value] = /^([^=]+)=(.*)$/.exec(pair) ?? fail('usage', `'${pair}' is not of the form NAME=VALUE.`);
    return [name, parse(value)];
  });
  return pairs && Object.fromEntries(pairs);
}

export function readingOptions(): Reading {
  const field = fieldsOf('reading');
  const inputs = parseNames(field('inputs'));
  const shapes = [...byId('shapes').querySelectorAll('input')].flatMap(({ name, value }) =>
    value.trim() ? [[name.slice(SHAPE.length), parseShape(value)]] : [],
  );
  return {
    model: field('model'),
    weights: field('weights'),
    format: field('format'),
    tag: field('tag'),
    signature: field('signature'),
    lengths: field('lengths'),
    inputs: inputs.names,
    outputs: parseNames(field('outputs')).names,
    shapes: { ...inputs.shapes, ...Object.fromEntries(shapes) },
    pins: pairsIn(field('pins'), parsePin),
    states: pairsIn(field('states'), String),
    stream: Boolean(field('stream')),
    assumeRightPadded: Boolean(field('assumeRightPadded')),
    resetState: Boolean(field('resetState')),
    accept: parseNames(field('accept')).names,
    dequantize: Boolean(field('dequantize')),
  };
}

export function onnxOptions(): OnnxOptions {
  const field = fieldsOf('onnx');
  const opset = field('opset');
  if (opset && !/^\d+$/.test(opset)) fail('usage', `'${opset}' is not an opset.`);
  return { opset: opset ? Number(opset) : undefined, rnn: field('rnn') as OnnxOptions['rnn'] };
}

/** An option by the label of its field, where the page has one. */
export const asField: Spelling = (name, settings) => {
  const field = document.querySelector(`form [name="${name}"]`) ?? document.getElementById(name);
  const label = field?.closest('label, #shapes');
  if (!label) return undefined;
  const words = label.id === 'shapes' ? 'Inputs' : (label.querySelector('span')?.textContent ?? name);
  return settings.length === 0 ? `“${words}”` : `“${words}” (${settings.join(' ')})`;
};

export const wantsSingleFile = (): boolean => Boolean(fieldsOf('module')('singleFile'));

/** Among several files, the user may have to say which is the model, and which holds its weights. */
export function offerFiles(paths: readonly string[]): void {
  byId('parts').hidden = paths.length < 2;
  for (const select of byId('parts').querySelectorAll('select')) {
    const choices = paths.toSorted().map((value) => element('option', { value }, value));
    fill(select, [element('option', { value: '' }, 'automatic'), ...choices]);
  }
}

/** Offers the model's signatures, and a shape for each input. What has been typed stays. */
export function offerChoices({ inputs, signatures }: Pick<Inspection, 'inputs' | 'signatures'>): void {
  const field = fieldsOf('reading');
  const row = ({ name, type, dims }: PortReport) =>
    element(
      'label',
      { title: 'A number is fixed, and a word may vary' },
      element('span', {}, name),
      element('small', {}, type.replace(/\[[^<>]*\]$/, '')),
      element('input', {
        name: SHAPE + name,
        ariaLabel: `Shape of ${name}`,
        value: field(SHAPE + name) ?? '',
        placeholder: dims ? dims.join(', ').replace(/\?\d+/g, '?') || 'scalar' : 'unknown: such as 1, T, 40',
        spellcheck: false,
      }),
    );
  fill(byId('shapes'), inputs.map(row));
  const names = signatures && signatures.names.length > 1 ? signatures.names : [];
  byId('signature').hidden = names.length === 0;
  const choices = names.map((value) => element('option', { value, selected: value === signatures?.chosen }, value));
  fill(byId('signatures'), choices);
}
