import { closeSync, openSync } from 'node:fs';
import { onFile } from '../../node/io-error.ts';

const closer = new FinalizationRegistry<number>(closeSync);

/** It can be read though it is removed or replaced. It stays open until it is closed, or its object is collected. */
export class OpenFile {
  readonly descriptor: number;

  constructor(path: string) {
    this.descriptor = onFile(path, 'read', () => openSync(path, 'r'));
    closer.register(this, this.descriptor, this);
  }

  close(): void {
    if (closer.unregister(this)) closeSync(this.descriptor);
  }
}
