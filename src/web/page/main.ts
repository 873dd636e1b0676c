// The page that does the whole job. Here files come in and a model is chosen among them. All the work is the worker's.

import { getOrInsert, sum } from '../../base/arrays.ts';
import { formatBytes, plural, printable } from '../../base/text.ts';
import { button, byId, element, fill } from '../dom.ts';
import { installTheme } from '../theme.ts';
import { Client, Unfetched } from './client.ts';
import { chooseFiles, droppedFiles, type Files, sampleFiles } from './files.ts';
import { Form } from './form.ts';
import { isUnfetched } from './messages.ts';
import { problem } from './outcomes.ts';
import type { Choice, Given } from './request.ts';
import { type Action, messageOf, Session, showNoPicture, tell } from './session.ts';

const client = new Client((stage) => {
  fill(byId('status'), [stage && `${stage[0].toUpperCase()}${stage.slice(1)}…`]);
  byId('cancel').hidden = byId('progress').hidden = stage === undefined;
});
let given: Given = { revision: 0, files: {} };
let session: Session | undefined;
/** By the model's path. They last for as long as files are only added. */
const forms = new Map<string, Form>();

const hasFiles = (): boolean => Object.keys(given.files).length > 0;

/** The model has an entry of its own in the history, so Back leads to the start, and loses nothing. */
function showPlace(): void {
  const isAtWork = history.state === 'model' && hasFiles();
  const name = printable(session?.model.name ?? 'the model');
  byId('welcome').hidden = isAtWork;
  byId('workbench').hidden = byId('close').hidden = !isAtWork;
  byId('resume').hidden = !hasFiles();
  byId('resume').textContent = `Back to ${name}`;
  document.title = isAtWork && session ? `${name} · unspool` : 'unspool';
  fill(byId('refusal'), []);
}

function goToWork(): void {
  if (history.state !== 'model') history.pushState('model', '');
  showPlace();
}

/** Says why files were not taken. Whatever was open stays so. */
function refuse(error: unknown): void {
  const content = [problem(messageOf(isUnfetched(error) ? new Unfetched() : error))];
  if (byId('welcome').hidden) tell(content);
  else fill(byId('refusal'), content);
}

function choose(model: Choice): void {
  const form = getOrInsert(forms, model.path, () => new Form());
  session = new Session(client, given, model, form);
  showPlace();
  session.draw();
}

function offerModels(models: readonly Choice[], chosen: Choice): void {
  const options = models.map((model) => element('option', { selected: model === chosen }, model.path || model.name));
  const select = element('select', { onchange: () => choose(models[select.selectedIndex]) }, ...options);
  fill(byId('models'), [
    models.length > 1 && element('label', {}, element('span', {}, `Which of the ${models.length} models`), select),
  ]);
}

/** Of several models, one of the `newest` files comes first. If they are none, they belong to the one that was open. */
async function findModels(newest: Files, earlier?: Choice): Promise<void> {
  const files = Object.values(given.files);
  session = undefined;
  for (const id of ['picture', 'models', 'inputs', 'summary', 'options', 'outcome']) fill(byId(id), []);
  fill(byId('files'), [`${plural(files.length, 'file')}, ${formatBytes(sum(files.map(({ size }) => size)))}`]);
  byId('files').title = printable(Object.keys(given.files).join('\n'));
  goToWork();
  const models = (await client.call('find', given).catch((error) => showUnfound('The files cannot be read', error)))
    ?.result;
  if (!models) return;
  const isNew = ({ path }: Choice) => Object.keys(newest).some((file) => `${file}/`.startsWith(`${path}/`));
  const chosen = models.find(isNew) ?? models.find(({ path }) => path === earlier?.path) ?? models[0];
  // With its other files, a model may go by another path.
  const form = earlier && !isNew(chosen) && forms.get(earlier.path);
  if (form) forms.set(chosen.path, form);
  offerModels(models, chosen);
  choose(chosen);
}

function showUnfound(title: string, error: unknown): undefined {
  showNoPicture(title, [element('p', {}, messageOf(error)), button('Try again', () => findModels(given.files))]);
}

/** Whether they could be what a model lacks. A folder is a model of its own, but for those of a SavedModel. */
const areParts = (files: Files): boolean =>
  Object.keys(files).every((path) => /^(variables\/|assets\/|[^/]*$)/.test(path));

/** The same files, in the folder that all the earlier ones lie in, if there is one. */
function besideGiven(files: Files): Files {
  const paths = Object.keys(given.files);
  const [top = ''] = /^(?!variables\/)[^/]*\//.exec(paths[0]) ?? [];
  const folder = paths.every((path) => path.startsWith(top)) ? top : '';
  return Object.fromEntries(Object.entries(files).map(([path, file]) => [folder + path, file]));
}

/** Files add up for as long as they make no model that can be read. */
function open(files: Files, adds = !byId('workbench').hidden && session?.isUnread && areParts(files)): void {
  if (Object.keys(files).length === 0) return refuse('That folder holds no files.');
  const newest = adds ? besideGiven(files) : files;
  given = { revision: given.revision + 1, files: adds ? { ...given.files, ...newest } : newest };
  for (const path of forms.keys()) if (!adds || path in newest) forms.delete(path);
  findModels(newest, adds ? session?.model : undefined);
}

for (const action of ['convert', 'compile', 'verify', 'time'] satisfies Action[])
  byId(action).onclick = ({ detail: clicks }) => clicks < 2 && session?.act(action);
for (const sample of document.querySelectorAll<HTMLElement>('[data-sample]'))
  sample.onclick = () => sampleFiles(sample.dataset.sample ?? '').then(open, refuse);

byId('masthead').append(installTheme());
byId('choose-files').onclick = () => chooseFiles('files', open);
byId('choose-folder').onclick = () => chooseFiles('folder', open);
byId('add-files').onclick = () => chooseFiles('files', (files) => open(files, true));
byId('close').onclick = () => history.back();
byId('resume').onclick = goToWork;
byId('cancel').onclick = () => {
  client.cancel();
  if (session) session.onCancelled();
  else showUnfound('Cancelled', 'The model has not been read.');
};
window.onpopstate = showPlace;

const { classList } = document.body;
document.ondragover = (event) => {
  event.preventDefault();
  classList.add('dragging');
};
document.ondragleave = () => classList.remove('dragging');
document.ondrop = (event) => {
  classList.remove('dragging');
  // A field takes its own files.
  if (event.target instanceof HTMLInputElement && event.target.type === 'file') return;
  event.preventDefault();
  if (event.dataTransfer?.types.includes('Files')) droppedFiles(event.dataTransfer).then(open, refuse);
};
