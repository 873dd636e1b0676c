import { headOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { ModelFiles } from '../../base/files.ts';
import { suggestNames } from '../../base/text.ts';
import { isCntk } from '../../import/cntk/recognize.ts';
import type { Importer, Sample } from '../../import/common/importer.ts';
import { isKerasArchive, isKerasH5, isKerasJson, isTfjsLayers } from '../../import/keras/recognize.ts';
import { isMxnet } from '../../import/mxnet/recognize.ts';
import { isOnnx } from '../../import/onnx/recognize.ts';
import type { ImportOptions } from '../../import/options.ts';
import { isCheckpoint, isGraphDef, isSavedModel, isTfjsGraph } from '../../import/tensorflow/recognize.ts';
import { isTflite } from '../../import/tflite/recognize.ts';
import { isPt2, isTorchScript } from '../../import/torch/recognize.ts';

export interface Format {
  /** What `format` calls it. */
  readonly name: string;
  /** By content, never by extension. It should say yes to a file of this format that is cut off, too. */
  recognizes(sample: Sample): boolean | Promise<boolean>;
  /** Importers are loaded on demand, so that start-up and bundles pay only for the format in hand. */
  importer(): Promise<Importer<ImportOptions>>;
  /** Its sequences have lengths of their own, so the importer serves `lengths`, and no pass has to trace them. */
  readonly hasLengths?: boolean;
}

const keras = () => import('../../import/keras/index.ts');
const tensorflow = () => import('../../import/tensorflow/index.ts');

/** The first that recognises a model reads it, so formats with a signature come before bare protobufs. */
const FORMATS: readonly Format[] = [
  {
    name: 'tflite',
    recognizes: isTflite,
    importer: async () => (await import('../../import/tflite/index.ts')).importTflite,
  },
  {
    name: 'cntk',
    recognizes: isCntk,
    importer: async () => (await import('../../import/cntk/index.ts')).importCntk,
    hasLengths: true,
  },
  {
    name: 'pt2',
    recognizes: isPt2,
    importer: async () => (await import('../../import/torch/exported/index.ts')).importPt2,
  },
  {
    name: 'torchscript',
    recognizes: isTorchScript,
    importer: async () => (await import('../../import/torch/script/index.ts')).importTorchScript,
  },
  { name: 'savedmodel', recognizes: isSavedModel, importer: async () => (await tensorflow()).importSavedModel },
  { name: 'tfjs-graph', recognizes: isTfjsGraph, importer: async () => (await tensorflow()).importTfjsGraph },
  { name: 'tfjs-layers', recognizes: isTfjsLayers, importer: async () => (await keras()).importKerasJson },
  { name: 'keras-v3', recognizes: isKerasArchive, importer: async () => (await keras()).importKerasArchive },
  { name: 'keras-json', recognizes: isKerasJson, importer: async () => (await keras()).importKerasJson },
  { name: 'keras-h5', recognizes: isKerasH5, importer: async () => (await keras()).importKerasH5 },
  {
    name: 'mxnet',
    recognizes: isMxnet,
    importer: async () => (await import('../../import/mxnet/index.ts')).importMxnet,
  },
  { name: 'graphdef', recognizes: isGraphDef, importer: async () => (await tensorflow()).importGraphDef },
  { name: 'checkpoint', recognizes: isCheckpoint, importer: async () => (await tensorflow()).importCheckpoint },
  { name: 'onnx', recognizes: isOnnx, importer: async () => (await import('../../import/onnx/index.ts')).importOnnx },
];

const SAMPLE_BYTES = 4096;

export const FORMAT_NAMES = FORMATS.map((format) => format.name);

export const formatNamed = (name: string): Format =>
  FORMATS.find((format) => format.name === name) ??
  fail('usage', `there is no format '${name}'`, { hint: suggestNames(name, FORMAT_NAMES) });

export async function recognize(files: ModelFiles): Promise<Format | undefined> {
  const head = files.file ? headOf(files.file, SAMPLE_BYTES) : new Uint8Array();
  const sample = { head, listing: await files.folder.list(''), files };
  for (const format of FORMATS) if (await format.recognizes(sample)) return format;
  return undefined;
}
