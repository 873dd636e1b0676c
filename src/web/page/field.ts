// One flag as a control, with its label, its help and its error.
import { isError } from '../../base/errors.ts';
import { respell } from '../../base/option-names.ts';
import { type Flag, readValue } from '../../pipelines/flags/flag.ts';
import { type Child, element, fill } from '../dom.ts';
import { asField } from './sections.ts';

/** The pairs of `a=1 b = [2, 3], c=4`. */
const pairsIn = (text: string): string[] =>
  text.replace(/\s*=\s*/g, '=').split(/[,;]?\s+(?=[^\s=]+=)|[,;](?=[^\s,;=]+=)/);

const nameIn = (pair: string): string => pair.split('=')[0];

function controlFor({ value, choices, isData }: Flag): HTMLInputElement | HTMLSelectElement {
  if (choices) return element('select', {}, ...optionsFor(choices));
  if (isData) return element('input', { type: 'file', multiple: true });
  if (!value) return element('input', { type: 'checkbox' });
  return element('input', { placeholder: value, spellcheck: false, autocapitalize: 'off', autocomplete: 'off' });
}

const optionsFor = (choices: readonly string[]) => [
  element('option', { value: '' }, 'default'),
  ...choices.map((value) => element('option', { value }, value)),
];

function helpOf({ help, isData }: Flag): string {
  const repeating = isData ? '. Name each file after its tensor' : '. Several take spaces between them';
  const text = respell(help, asField).replace(' (repeatable)', repeating);
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}

export class Field {
  readonly flag: Flag;
  readonly node: HTMLElement;
  readonly #error = element('div', { className: 'error', role: 'alert' });
  #control: HTMLInputElement | HTMLSelectElement;

  /** `aside` goes beside the label, in place of the help below. */
  constructor(flag: Flag, aside?: string) {
    this.flag = flag;
    this.#control = controlFor(flag);
    const name = element('span', {}, flag.label);
    const label = element('label', {}, ...(flag.value ? [name, this.#control] : [this.#control, name]));
    if (aside) {
      name.append(element('small', {}, aside));
      this.#control.ariaLabel = flag.help;
    }
    const help = !aside && element('small', {}, helpOf(flag));
    this.node = element('div', { className: 'field' }, label, this.#error, help);
  }

  /** What it holds, which is empty until the user gives something. */
  get text(): string {
    const control = this.#control;
    if (this.node.hidden) return '';
    if (this.flag.isData)
      return JSON.stringify(this.#files.map(({ name, size, lastModified }) => [name, size, lastModified])).slice(1, -1);
    if (control instanceof HTMLInputElement && !this.flag.value) return control.checked ? 'on' : '';
    return control.value.trim();
  }

  get #files(): File[] {
    return [...((this.#control as HTMLInputElement).files ?? [])];
  }

  /** Its value, as the command's would be. One that cannot be read is absent, and the field says why. */
  read(): { value: unknown } | undefined {
    const { flag, text } = this;
    if (flag.isData) return { value: this.#files };
    if (!flag.value) return { value: !flag.name.startsWith('no-') };
    const parts = flag.repeats ? pairsIn(text) : [flag.value.includes(',') ? text.replace(/\s*,\s*/g, ',') : text];
    try {
      return { value: parts.reduce<unknown>((earlier, part) => readValue(flag, part, earlier), undefined) };
    } catch (error) {
      if (!isError(error, 'usage')) throw error;
      this.complain([element('p', {}, error.reason)]);
      return undefined;
    }
  }

  /** Turns it into a choice among these. */
  offer(choices: readonly string[], chosen = this.text): void {
    const select = element('select', {}, ...optionsFor(choices));
    select.value = choices.includes(chosen) ? chosen : '';
    this.#control.replaceWith(select);
    this.#control = select;
  }

  /** Takes what a message proposes. Other pairs stay, and so do the changes that are already allowed. */
  take(settings: readonly string[]): void {
    const { flag, text } = this;
    const names = settings.map(nameIn);
    const kept = flag.repeats && text ? pairsIn(text).filter((pair) => !names.includes(nameIn(pair))) : [];
    if (this.#control instanceof HTMLInputElement && !flag.value) this.#control.checked = true;
    else if (flag.name === 'accept') this.#control.value = [text, ...settings].filter(Boolean).join(',');
    else this.#control.value = [...kept, ...settings].join(' ');
    for (const type of ['input', 'change']) this.#control.dispatchEvent(new Event(type, { bubbles: true }));
  }

  /** Opens its section, and marks it as the answer to some message. */
  mark(): void {
    this.node.classList.add('wanted');
    const section = this.node.closest('details');
    if (section) section.open = true;
  }

  show(): void {
    this.mark();
    this.node.scrollIntoView({ block: 'nearest' });
  }

  focus(): void {
    this.show();
    this.#control.focus({ preventScroll: true });
  }

  complain(content: readonly Child[]): void {
    fill(this.#error, content);
    this.#control.ariaInvalid = 'true';
    this.show();
  }

  unmark(): void {
    fill(this.#error, []);
    this.#control.ariaInvalid = null;
    this.node.classList.remove('wanted');
  }
}
