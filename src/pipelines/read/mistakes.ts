// Files that people give in place of a model, and what to tell them.
import { type ByteSource, decodeText, headOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Folder, ModelFiles } from '../../base/files.ts';
import { option } from '../../base/option-names.ts';

type Mistake = readonly [start: RegExp, what: string, hint: string | readonly string[]];

const EXPORT_TORCH = [
  'In Python, build the model, load these weights into it, and save it with its graph:',
  '  program = torch.export.export(model.eval(), (example_input,))',
  "  torch.export.save(program, 'model.pt2')",
];
const TORCH_CHECKPOINT = 'a PyTorch checkpoint, which holds weights and no graph';

export const refuseTorchCheckpoint = (): never =>
  fail('unknown-format', `this is ${TORCH_CHECKPOINT}`, { hint: EXPORT_TORCH });

/** What a download leaves in place of any file: the model's own, or one beside it. */
const STAND_INS: readonly Mistake[] = [
  [
    /^version https:\/\/git-lfs\./,
    'a Git LFS pointer, and not the file that it stands for',
    "Run 'git lfs pull' in the repository, or download the file itself.",
  ],
  [
    /^\s*(<!--.*?-->\s*)?<(!doctype html|html[\s>])/is,
    'a web page, and not the file that it shows',
    "Download the file itself, by the page's raw or download link.",
  ],
];

// The bytes are matched as UTF-8, so each that is not text shows as U+FFFD.

/** What an editor or a shell can make of a model's text. */
const ALTERED_TEXT: readonly Mistake[] = [
  [/^\ufffd{2}\0?([\t-~]\0){2}/, 'text in UTF-16', 'Save it as UTF-8.'],
  [
    /^\s*(\/\/|\/\*|```)[^\0]*?[\n/]\s*\{\s*"/,
    'JSON with a comment or other text before it',
    "Remove all that comes before the first '{'.",
  ],
];

const OTHER_FILES: readonly Mistake[] = [
  [/^\ufffd.\ufffd\nl\ufffd{2}F\ufffd j\ufffdP/s, TORCH_CHECKPOINT, EXPORT_TORCH],
  [
    /^.{2,4}\0{4}\{\s*"(__metadata__|[^"]*":\s*\{\s*"(dtype|shape|data_offsets))"/s,
    'a safetensors file, which holds weights and no graph',
    EXPORT_TORCH,
  ],
  [/^.{4}PTMF/s, 'a flatbuffer for PyTorch Mobile, which holds only bytecode', 'Save the module with torch.jit.save.'],
  [
    /^\ufffdNUMPY/,
    'a NumPy array',
    `Give the model first, and its inputs with ${option('feeds', { NAME: 'FILE.npy' })}.`,
  ],
  [
    /^(BZh\d1AY|\ufffd7zXZ|7z\ufffd{2}'|Rar!|\(\ufffd\/\ufffd)/,
    'an archive that is neither zip, tar nor gzip',
    'Unpack it first.',
  ],
];

function refuse(mistakes: readonly Mistake[], file: ByteSource, name?: string): void {
  const start = decodeText(headOf(file, 512));
  const [, what, hint] = mistakes.find(([pattern]) => pattern.test(start)) ?? [];
  if (what) fail('unknown-format', `${name === undefined ? 'this' : `'${name}'`} is ${what}`, { hint });
}

export const refuseMistakenFile = (file: ByteSource): void =>
  refuse([...STAND_INS, ...ALTERED_TEXT, ...OTHER_FILES], file);

/** For what `weights` names. */
export function checkedWeights(weights: ModelFiles): ModelFiles {
  if (weights.file) refuse(STAND_INS, weights.file, weights.label);
  return { ...weights, folder: refusingStandIns(weights.folder) };
}

/** A vocabulary may start with any word, and weights with any bytes. */
function mistakesFor(path: string): readonly Mistake[] {
  if (path.startsWith('assets/')) return STAND_INS.slice(0, 1);
  return /\.(json|pbtxt)$/i.test(path) ? [...STAND_INS, ...ALTERED_TEXT] : STAND_INS;
}

export const refusingStandIns = (folder: Folder): Folder => ({
  ...folder,
  async open(path) {
    const file = await folder.open(path);
    if (file) refuse(mistakesFor(path), file, path);
    return file;
  },
});
