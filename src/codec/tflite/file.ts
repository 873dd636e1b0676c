import { type ByteSource, readAll, sliceSource } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { Table } from '../flatbuffer/table.ts';
import { BUILTIN_NAMES } from './builtin-names.ts';
import { itemAt, Model, type Operator, type SubGraph, type TensorInfo } from './schema.ts';

const SCHEMA_VERSION = 3;

/** A TFLite file, with its indirections followed. */
export class TfliteFile {
  readonly model: Model;
  readonly #source: ByteSource;

  constructor(source: ByteSource) {
    this.#source = source;
    this.model = Table.root(source).read(Model);
    const { version } = this.model;
    if (version !== SCHEMA_VERSION)
      fail('unsupported', `version ${version} of the TFLite format is not supported (only ${SCHEMA_VERSION})`);
  }

  subgraph(index: number): SubGraph {
    return itemAt(this.model.subgraphs, index, 'subgraph');
  }

  /** A builtin's name, or a custom operator's. */
  kindOf({ opcode_index }: Operator): { readonly name: string; readonly isCustom: boolean } {
    const entry = itemAt(this.model.operator_codes, opcode_index, 'operator code');
    // Old files have only the byte, and new ones cap it.
    const code = Math.max(entry.builtin_code, entry.deprecated_builtin_code);
    const name = BUILTIN_NAMES[code] ?? `builtin ${code}`;
    return name === 'CUSTOM' ? { name: entry.custom_code, isCustom: true } : { name, isCustom: false };
  }

  versionOf({ opcode_index }: Operator): number {
    return itemAt(this.model.operator_codes, opcode_index, 'operator code').version;
  }

  /** Absent unless the tensor is a constant. */
  dataOf({ buffer, external_buffer, name }: TensorInfo): ByteSource | undefined {
    if (external_buffer !== 0) fail('unsupported', `the tensor '${name}' lies in another file, which is not supported`);
    if (buffer === 0 && this.model.buffers.length === 0) return undefined;
    const { data, offset, size } = itemAt(this.model.buffers, buffer, 'buffer');
    const bytes = this.#beyond(offset, size) ?? data;
    return bytes.size > 0 ? bytes : undefined;
  }

  customOptionsOf(operator: Operator): Uint8Array {
    const large = this.#beyond(operator.large_custom_options_offset, operator.large_custom_options_size);
    return readAll(large ?? operator.custom_options);
  }

  /** A FlatBuffer ends at 2 GB, so large models keep their data after it. An offset of 1 is a placeholder. */
  #beyond(offset: number, size: number): ByteSource | undefined {
    return offset > 1 ? sliceSource(this.#source, offset, size) : undefined;
  }
}
