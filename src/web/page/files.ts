// Files into and out of the page.
import { element } from '../dom.ts';

/** By relative path. A `File` forgets its path on the way to a worker. */
export type Files = Record<string, File>;

const isFile = (entry: FileSystemEntry): entry is FileSystemFileEntry => entry.isFile;

async function walk(entry: FileSystemEntry): Promise<[string, File][]> {
  if (isFile(entry))
    return [[entry.fullPath.slice(1), await new Promise<File>((done, failed) => entry.file(done, failed))]];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: [string, File][] = [];
  // A reader gives a hundred or so at a time.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((done, failed) => reader.readEntries(done, failed));
    if (batch.length === 0) return found;
    for (const child of batch) if (!child.name.startsWith('.')) found.push(...(await walk(child)));
  }
}

const byPath = (files: Iterable<File>): Files =>
  Object.fromEntries([...files].map((file) => [file.webkitRelativePath || file.name, file]));

/** Call it within the event: the browser empties the transfer afterwards. */
export async function droppedFiles({ items, files }: DataTransfer): Promise<Files> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  return entries.length > 0 ? Object.fromEntries((await Promise.all(entries.map(walk))).flat()) : byPath(files);
}

export function chooseFiles(kind: 'files' | 'folder', onChosen: (files: Files) => void): void {
  const input = element('input', { type: 'file', multiple: true, webkitdirectory: kind === 'folder' });
  input.onchange = () => onChosen(byPath(input.files ?? []));
  input.click();
}

/** The build writes a script for each sample. */
export async function sampleFiles(name: string): Promise<Files> {
  // A browser never tries again to import a URL that it once could not.
  const url = new URL(`sample-${name}.js?${Date.now()}`, document.baseURI);
  const { default: texts }: { default: Record<string, string> } = await import(url.href);
  const fileOf = (path: string, text: string) =>
    new File([Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0))], path);
  return Object.fromEntries(Object.entries(texts).map(([path, text]) => [path, fileOf(path, text)]));
}

const DOWNLOAD_LIFE_MS = 60_000;

export function download(file: File): void {
  const href = URL.createObjectURL(file);
  element('a', { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_LIFE_MS);
}
