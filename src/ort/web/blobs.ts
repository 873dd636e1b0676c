// Copying large arrays without holding a page's thread.
import { type ByteSource, piecesOf } from '../../base/bytes.ts';
import { PIECE_BYTES, unshared } from '../cache/pieces.ts';

/** Lets the page paint and answer. A timer would be slowed to one a second in a hidden tab. */
function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(undefined);
  });
}

export async function forEachPiece(source: ByteSource, use: (piece: Uint8Array, offset: number) => void) {
  let offset = 0;
  for (const piece of piecesOf(source, PIECE_BYTES)) {
    if (offset > 0) await nextTask();
    use(piece, offset);
    offset += piece.length;
  }
}

export async function blobOf(source: ByteSource): Promise<Blob> {
  const blobs: Blob[] = [];
  await forEachPiece(source, (piece) => blobs.push(new Blob([unshared(piece)])));
  return new Blob(blobs);
}
