// The fields of one model: a box for the shape of each input, and a section for each group of flags.
import { type OptionName, respell } from '../../base/option-names.ts';
import type { ShapeSpec } from '../../import/options.ts';
import type { DataPort } from '../../pipelines/data/ports.ts';
import { type Flag, keyOf } from '../../pipelines/flags/flag.ts';
import { parseShape } from '../../pipelines/flags/notation.ts';
import { CONVERTING, READING } from '../../pipelines/flags/table.ts';
import { button, type Child, element, fill } from '../dom.ts';
import { Field } from './field.ts';
import type { Flags, Settings } from './request.ts';
import { asField, flagFor, SECTIONS } from './sections.ts';

function shapeBox({ name, type, dims }: DataPort): Field {
  const value = dims ? dims.join(', ').replace(/\?\d+/g, '?') || 'scalar' : 'unknown: such as 1, T, 40';
  return new Field({ name: 'shape', label: name, help: `Shape of ${name}`, value, parse: parseShape }, type);
}

export interface FormEvents {
  /** At each keystroke. */
  onEdit(): void;
  /** Once a field is finished with. */
  onChange(): void;
}

export class Form {
  readonly #inputs = element('div');
  readonly #sections = SECTIONS.map((section) => ({
    ...section,
    fields: section.flags.map((flag) => new Field(flag)),
    count: element('small'),
  }));
  readonly #details = this.#sections.map(({ title, fields, count }) =>
    element('details', {}, element('summary', {}, title, count), ...fields.map(({ node }) => node)),
  );
  #boxes = new Map<string, Field>();
  #edited?: Field;
  #blamed?: { readonly message: string; readonly field: Field };

  /** Takes the place of what the two elements hold. */
  show(inputs: HTMLElement, options: HTMLElement, { onEdit, onChange }: FormEvents): void {
    fill(inputs, [this.#inputs]);
    fill(options, this.#details);
    for (const host of [inputs, options]) {
      host.oninput = ({ target }) => {
        this.#edited = this.#fields.find(({ node }) => node.contains(target as Node));
        this.#refresh();
        onEdit();
      };
      host.onchange = onChange;
    }
    this.#refresh();
  }

  get #fields(): Field[] {
    return [...this.#boxes.values(), ...this.#sections.flatMap(({ fields }) => fields)];
  }

  field({ name }: Flag): Field {
    return this.#sections.flatMap(({ fields }) => fields).find(({ flag }) => flag.name === name) as Field;
  }

  /** It changes whenever the picture should. */
  get drawnText(): string {
    const fields = [
      ...this.#boxes.values(),
      ...this.#sections.flatMap(({ fields, isDrawn }) => (isDrawn ? fields : [])),
    ];
    return JSON.stringify(fields.flatMap(({ flag, text }) => (text ? [flag.label, text] : [])));
  }

  /** Absent where some field cannot be read. That one says why. */
  read(): Settings | undefined {
    const valuesOf = (fields: Iterable<readonly [string, Field]>) =>
      [...fields].flatMap(([key, field]) => (field.text ? [[key, field.read()?.value] as const] : []));
    const flags = valuesOf(
      this.#sections.flatMap(({ fields }) => fields.map((field) => [keyOf(field.flag), field] as const)),
    );
    const shapes = valuesOf(this.#boxes);
    if ([...flags, ...shapes].some(([, value]) => value === undefined)) return undefined;
    return {
      flags: Object.fromEntries(flags) as Flags,
      shapes: Object.fromEntries(shapes) as Record<string, ShapeSpec>,
    };
  }

  /** Gives each input a box, and offers the model's signatures. What has been typed for an input stays. */
  offer(inputs: readonly DataPort[], signatures: readonly string[]): void {
    const before = this.#boxes;
    this.#boxes = new Map(
      inputs.map((port) => {
        const box = before.get(port.name);
        return [port.name, box?.text || box?.node.contains(document.activeElement) ? box : shapeBox(port)];
      }),
    );
    const signature = this.field(READING.signature);
    if (signatures.length > 1 && !this.#inputs.contains(signature.node)) {
      signature.offer(signatures);
      this.#inputs.prepend(signature.node);
    }
    // A field that is moved loses the focus, so those that stay are left where they are.
    for (const [name, box] of before) if (this.#boxes.get(name) !== box) box.node.remove();
    let next: Node | null = null;
    for (const { node } of [...this.#boxes.values()].reverse())
      next = node.isConnected ? node : this.#inputs.insertBefore(node, next);
    this.#refresh();
  }

  unmark(): void {
    for (const field of this.#fields) field.unmark();
  }

  /** Puts an error at the field that was edited last, or where it stood before. Says whether there is one. */
  blame(message: string): boolean {
    const field = this.#blamed?.message === message ? this.#blamed.field : this.#edited;
    if (!field?.node.isConnected) return false;
    this.#blamed = { message, field };
    field.complain(this.explain(message));
    return true;
  }

  /**
   * A message in the page's words, with a button for each field that it names, which takes what it proposes.
   * With `marks`, those fields are opened and marked.
   */
  explain(message: string, marks = false): Child[] {
    const buttons = new Map<string, HTMLElement>();
    const text = respell(message, (name, settings) => {
      const answers = this.#answers(name, settings);
      if (marks) for (const [field] of answers.toReversed()) field.show();
      const flag = flagFor(name);
      const takes = flag && !flag.isData && (settings.length > 0 || !flag.value);
      const words = !takes
        ? `Go to “${flag?.label}”`
        : flag.value
          ? `Use ${settings.join(' ')}`
          : `Tick “${flag.label}”`;
      const act = () => {
        if (takes) for (const [field, own] of answers) field.take(own);
        answers[0][0].focus();
      };
      if (flag) buttons.set(words, button(words, act));
      return asField(name, settings);
    });
    return [
      element('p', {}, text),
      buttons.size > 0 && element('div', { className: 'proposals' }, ...buttons.values()),
    ];
  }

  /** The fields that give an option, each with its share of the settings. */
  #answers(name: OptionName, settings: readonly string[]): (readonly [Field, readonly string[]])[] {
    const flag = flagFor(name);
    if (!flag) return [];
    const boxes = name === 'shapes' ? [...this.#boxes] : [];
    const shares = boxes.flatMap(([input, box]) => {
      const own = settings.flatMap((pair) => (pair.startsWith(`${input}=`) ? pair.slice(input.length + 1) : []));
      return own.length > 0 || settings.length === 0 ? [[box, own] as const] : [];
    });
    return shares.length > 0 && shares.length >= settings.length ? shares : [[this.field(flag), settings]];
  }

  /** Hides the fields that the format of the file does not take, and counts those that are filled in. */
  #refresh(): void {
    const format = this.field(CONVERTING.to).text || 'onnx';
    for (const { fields, count } of this.#sections) {
      for (const { node, flag } of fields) node.hidden = (flag.format ?? format) !== format;
      const { length } = fields.filter(({ text }) => text);
      fill(count, [length > 0 && `${length} set`]);
    }
  }
}
