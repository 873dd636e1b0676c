// One model on the page: its picture, its fields, and the jobs that are run on it.
import { respellReport } from '../../base/option-names.ts';
import { COMPILING, CONVERTING, READING } from '../../pipelines/flags/table.ts';
import { button, byId, type Child, element, fill } from '../dom.ts';
import { Viewer } from '../viewer/viewer.ts';
import { type Client, Unfetched } from './client.ts';
import { download } from './files.ts';
import type { Form } from './form.ts';
import type { ResultOf } from './jobs.ts';
import * as outcomes from './outcomes.ts';
import type { Choice, Given, Request } from './request.ts';
import { asField } from './sections.ts';

const DESCRIPTIONS: { [Job in Action]: (result: ResultOf<Job>, form: Form) => Child[] } = {
  convert: outcomes.ofConversion,
  compile: outcomes.ofCompilation,
  verify: outcomes.ofVerification,
  time: outcomes.ofTiming,
};

export type Action = 'convert' | 'compile' | 'verify' | 'time';

export function tell(content: readonly Child[]): void {
  fill(byId('outcome'), content);
  byId('outcome').scrollTop = 0;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Says in place of the picture why there is none. */
export function showNoPicture(title: string, content: readonly Child[]): void {
  fill(byId('picture'), [
    element('div', { className: 'blank', role: 'alert' }, element('strong', {}, title), ...content),
  ]);
  scrollTo(0, 0);
}

export class Session {
  readonly model: Choice;
  /** Whether it could not be read, as where some of its files have yet to come. */
  isUnread = false;
  readonly #client: Client;
  readonly #given: Given;
  readonly #form: Form;
  #hasPicture = false;
  /** The notices that stand beside the picture, and are not said again. */
  #told: readonly string[] = [];
  #drawing?: { readonly text: string; readonly done: Promise<boolean> };
  /** The action that is under way, and whether the worker has it yet. */
  #acting?: { readonly action: Action; isRunning: boolean };

  constructor(client: Client, given: Given, model: Choice, form: Form) {
    this.model = model;
    this.#client = client;
    this.#given = given;
    this.#form = form;
    form.show(byId('inputs'), byId('options'), {
      onEdit: () => this.#onEdit(),
      onChange: () => this.draw(),
    });
    form.field(READING.weights).offer(Object.keys(given.files).toSorted());
    for (const id of ['picture', 'summary']) fill(byId(id), []);
    this.#onEdit();
  }

  /** Draws the model as the fields now say, unless that has been done. Says whether the picture is right. */
  draw(): Promise<boolean> {
    const request = this.#request();
    if (!request) return Promise.resolve(false);
    const text = this.#form.drawnText;
    if (this.#drawing?.text === text) return this.#drawing.done;
    const drawing = { text, done: this.#redraw(request) };
    this.#drawing = drawing;
    return drawing.done.then((isDrawn) => {
      if (this.#drawing === drawing && !isDrawn) this.#drawing = undefined;
      return isDrawn;
    });
  }

  /** A second click, while the first one's work goes on, does nothing. */
  async act<Job extends Action>(action: Job): Promise<void> {
    if (this.#acting?.action === action) return;
    const acting = { action, isRunning: false };
    this.#acting = acting;
    tell([]);
    try {
      const request = (await this.draw()) && this.#acting === acting && this.#request();
      if (!request) return;
      acting.isRunning = true;
      const done = await this.#client.call(action, request);
      if (!done) return;
      const { result, notices } = done;
      const fresh = notices.filter(({ message }) => !this.#told.includes(message));
      if ('file' in result && result.file) download(result.file);
      tell([...DESCRIPTIONS[action](result, this.#form), ...outcomes.ofNotices(fresh, this.#form)]);
    } catch (error) {
      tell([outcomes.problem(...this.#form.explain(messageOf(error), true))]);
    } finally {
      if (this.#acting === acting) this.#acting = undefined;
    }
  }

  onCancelled(): void {
    if (this.#hasPicture) tell([element('p', {}, 'Cancelled.')]);
    else showNoPicture('Cancelled', [element('p', {}, 'The model has not been read.'), this.#retry()]);
  }

  #retry = () => button('Try again', () => this.draw());

  #request(): Request | undefined {
    const settings = this.#form.read();
    return settings && { ...this.#given, ...settings, model: this.model };
  }

  /** What was said, or is about to be, holds for the fields as they were. */
  #onEdit(): void {
    if (this.#acting?.isRunning) this.#client.cancel();
    this.#acting = undefined;
    this.#form.unmark();
    tell([]);
    byId('convert').textContent = `Download ${this.#form.field(CONVERTING.to).text === 'tflite' ? 'TFLite' : 'ONNX'}`;
    byId('compile').textContent = `Download ${this.#form.field(COMPILING.target).text === 'c' ? 'C' : 'module'}`;
  }

  async #redraw(request: Request): Promise<boolean> {
    const form = this.#form;
    try {
      const done = await this.#client.call('survey', request);
      if (!done) return false;
      const { diagram, inspection, inputs } = done.result;
      new Viewer(byId('picture'), respellReport(diagram, asField));
      this.#hasPicture = true;
      this.#told = inspection.notices.map(({ message }) => message);
      this.isUnread = inspection.obstacles.read.length > 0;
      form.offer(inputs, inspection.signatures?.names ?? []);
      fill(byId('summary'), outcomes.ofSurvey(done.result, form));
      return true;
    } catch (error) {
      const message = messageOf(error);
      const isUnfetched = error instanceof Unfetched;
      this.isUnread ||= !this.#hasPicture && !isUnfetched;
      if (!this.#hasPicture && isUnfetched)
        showNoPicture('The server is gone', [element('p', {}, message), this.#retry()]);
      else if (!this.#hasPicture)
        showNoPicture('This model cannot be read', [outcomes.problem(...form.explain(message, true))]);
      else if (isUnfetched || !form.blame(message)) tell([outcomes.problem(...form.explain(message, true))]);
      return false;
    }
  }
}
