import type { Sample } from '../common/importer.ts';

const IR_VERSION_TAG = 0x08;
/** The tags that may follow: those of the producer, domain, version, doc string, graph and opsets. */
const NEXT_TAGS = [0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42];

/** The one model among a folder's files, which may hold its external data too. */
export function onnxFileIn(listing: readonly string[]): string | undefined {
  const models = listing.filter((name) => name.endsWith('.onnx'));
  return models.length === 1 ? models[0] : undefined;
}

export function isOnnx({ head, listing, files }: Sample): boolean {
  if (files.name === undefined) return onnxFileIn(listing) !== undefined;
  // A SavedModel starts the same way, with a version of 1.
  return head[0] === IR_VERSION_TAG && head[1] >= 2 && head[1] < 0x40 && NEXT_TAGS.includes(head[2]);
}
