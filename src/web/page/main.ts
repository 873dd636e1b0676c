// The page that does the whole job. All the work is the worker's.

import { respell, respellReport } from '../../base/option-names.ts';
import { printable } from '../../base/text.ts';
import { byId, element, fill } from '../dom.ts';
import { installTheme } from '../theme.ts';
import { Viewer } from '../viewer/viewer.ts';
import { Client } from './client.ts';
import { chooseFiles, download, droppedFiles, type Files } from './files.ts';
import type { Jobs } from './jobs.ts';
import { asField, offerChoices, offerFiles, onnxOptions, readingOptions, wantsSingleFile } from './options.ts';
import * as outcomes from './outcomes.ts';

const client = new Client();
const outcome = byId('outcome');
let files: Files = {};
/** What the model in the picture was read with. */
let shown = { revision: 0, reading: '' };
let latestJob = 0;

function showStage(stage: string | undefined): void {
  fill(byId('status'), [stage && `${stage[0].toUpperCase()}${stage.slice(1)}…`]);
  byId('cancel').hidden = byId('progress').hidden = stage === undefined;
}

/** Runs a job with the options as they stand. Gives nothing if it is cancelled. */
async function run<Job extends keyof Jobs>(job: Job) {
  const { revision } = shown;
  const request = { revision, files, reading: readingOptions(), onnx: onnxOptions(), singleFile: wantsSingleFile() };
  const own = ++latestJob;
  fill(outcome, []);
  showStage('starting');
  try {
    return respellReport(await client.call(job, request, showStage), asField);
  } finally {
    if (own === latestJob) showStage(undefined);
  }
}

const messageOf = (error: unknown): string => respell(error instanceof Error ? error.message : String(error), asField);

function tell(content: Parameters<typeof fill>[1]): void {
  fill(outcome, content);
  outcome.scrollIntoView({ block: 'nearest' });
}

const complain = (error: unknown): void => tell([element('p', { className: 'problem' }, messageOf(error))]);

function showFailure(error: unknown): void {
  const heading = element('strong', {}, 'This model cannot be read');
  byId<HTMLDetailsElement>('more').open = true;
  fill(byId('picture'), [element('p', { className: 'problem', role: 'alert' }, heading, messageOf(error))]);
}

/** Reads the model and draws it. Says whether that worked. */
async function draw(): Promise<boolean> {
  const reading = JSON.stringify(readingOptions());
  shown = { revision: shown.revision + 1, reading: '' };
  const result = await run('survey').catch(showFailure);
  if (!result) return false;
  const { diagram, inspection } = result;
  new Viewer(byId('picture'), diagram);
  document.title = `${printable(diagram.title)} · unspool`;
  offerChoices(inspection);
  fill(outcome, outcomes.ofSurvey(inspection));
  shown = { ...shown, reading };
  return true;
}

/** Options that were typed and not yet applied count too, and the picture follows them first. */
async function perform<Job extends keyof Jobs>(
  job: Job,
  describe: (result: Awaited<ReturnType<Jobs[Job]>>) => Parameters<typeof fill>[1],
): Promise<void> {
  if (JSON.stringify(readingOptions()) !== shown.reading && !(await draw())) return;
  const result = await run(job);
  if (!result) return;
  if ('file' in result) download(result.file);
  tell(describe(result));
}

function open(given: Files): void {
  client.cancel();
  files = given;
  const isEmpty = Object.keys(given).length === 0;
  byId('welcome').hidden = !isEmpty;
  byId('workbench').hidden = byId('close').hidden = isEmpty;
  byId<HTMLFormElement>('reading').reset();
  byId<HTMLDetailsElement>('more').open = false;
  offerFiles(Object.keys(given));
  offerChoices({ inputs: [] });
  fill(byId('picture'), []);
  document.title = 'unspool';
  if (!isEmpty) draw().catch(complain);
}

const ACTIONS: Record<string, () => Promise<unknown>> = {
  reading: draw,
  onnx: () => perform('convert', outcomes.ofConversion),
  module: () => perform('compile', outcomes.ofCompilation),
  verify: () => perform('verify', outcomes.ofVerification),
  time: () => perform('time', outcomes.ofTiming),
};

for (const [id, act] of Object.entries(ACTIONS)) {
  const control = byId(id);
  control.addEventListener(control instanceof HTMLFormElement ? 'submit' : 'click', (event) => {
    event.preventDefault();
    act().catch(complain);
  });
}

byId('masthead').append(installTheme());
byId('choose-files').onclick = () => chooseFiles('files', open);
byId('choose-folder').onclick = () => chooseFiles('folder', open);
byId('close').onclick = () => open({});
byId('cancel').onclick = () => {
  client.cancel();
  tell([element('p', {}, 'Cancelled.')]);
};
byId('parts').onchange = byId('signatures').onchange = () => {
  // Another file or signature has other inputs.
  fill(byId('shapes'), []);
  draw().catch(complain);
};

const { classList } = document.body;
document.ondragover = (event) => {
  event.preventDefault();
  classList.add('dragging');
};
document.ondragleave = () => classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  classList.remove('dragging');
  if (event.dataTransfer?.types.includes('Files')) droppedFiles(event.dataTransfer).then(open, complain);
};
