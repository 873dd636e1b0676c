// Memory that lasts from one call to the next. It lies in the header, which starts as zeros and never moves.
import { getOrInsert, product } from '../../base/arrays.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import { type Block, Code } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import { aligned } from '../../runtime/header.ts';
import { newBuffer } from './buffers.ts';
import type { Header } from './header.ts';
import { denseView, type View } from './view.ts';

export class Persistent {
  readonly addresses = new Map<Dim, Dim>();
  readonly #header: Header;
  readonly #firstCall = new Code();
  readonly #computed = new Map<unknown, View>();

  constructor(header: Header) {
    this.#header = header;
  }

  /** Row-major memory that the first call fills with a kernel, and that a module need not ship. There is one for each key. */
  computed(key: unknown, dtype: DType, dims: readonly number[], fill: (code: Code, view: View) => void): View {
    return getOrInsert(this.#computed, key, () => {
      const header = this.#header;
      const view = denseView(newBuffer(dtype), dims);
      header.take(header.bytes / 4 - header.cells);
      this.addresses.set(view.buffer.address, 4 * header.take(aligned(product(dims) * bytesPerElement(dtype)) / 4));
      this.#firstCall.kernel('pack', () => fill(this.#firstCall, view));
      return view;
    });
  }

  /** What each call is to begin with. */
  finish(): Block {
    if (this.#computed.size === 0) return [];
    const isFilled = { buffer: this.#header.buffer, index: this.#header.take() };
    this.#firstCall.store(isFilled, e.size(1));
    return [{ kind: 'if', condition: e.eq(e.load(isFilled), 0), body: this.#firstCall.statements, otherwise: [] }];
  }
}
