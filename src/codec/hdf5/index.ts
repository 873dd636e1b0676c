// A reader of HDF5's groups, datasets and attributes. It is our own because the libraries want the whole file in
// memory, and weights should stay on disk. It follows no link out of the file.
// Numbers such as IV.A.2 are sections of the HDF5 File Format Specification, version 3.0:
// https://support.hdfgroup.org/documentation/hdf5/latest/_f_m_t3.html
import { type ByteSource, sliceSource } from '../../base/bytes.ts';
import type { Tensor } from '../../base/tensor.ts';
import { readDataspace, readDatatype, readLayout, toTensor } from './arrays.ts';
import { readFilters } from './chunks.ts';
import { type Cursor, damaged, paddedTo8, textBeforeNull, unsupported, visitOnce } from './cursor.ts';
import { MESSAGE, type Message, readMessages, readSuperblock } from './headers.ts';
import { denseAttributes, denseLinks, readLink, symbolTable } from './members.ts';

const ATTRIBUTE = { version: 1, flags: 1, nameSize: 2, typeSize: 2, shapeSize: 2 };

/** A group or a dataset. */
export class Hdf5Object {
  readonly #header: Cursor;
  readonly #messages: readonly Message[];
  #members?: ReadonlyMap<string, number>;

  constructor(header: Cursor) {
    this.#header = header;
    this.#messages = readMessages(header.at(header.position));
  }

  /** A member, by a path with `/` in it. */
  get(path: string): Hdf5Object | undefined {
    return path.split('/').reduce<Hdf5Object | undefined>((group, name) => (group ? group.#member(name) : group), this);
  }

  /** IV.A.2.m */
  attribute(name: string): Tensor | undefined {
    const dense = this.#all(MESSAGE.attributeInfo).flatMap(denseAttributes);
    for (const message of [...this.#all(MESSAGE.attribute), ...dense]) {
      const { version, flags, nameSize, typeSize, shapeSize } = message.fields(ATTRIBUTE);
      if (version === 3) message.fields({ characterSet: 1 });
      const [label, type, shape] = [nameSize, typeSize, shapeSize].map((size) =>
        message.split(version === 1 ? paddedTo8(size) : size),
      );
      if (textBeforeNull(label.bytes(nameSize)) !== name) continue;
      if (version > 1 && flags !== 0) unsupported('an attribute with a shared type');
      const { source } = message.space;
      const rest = sliceSource(source, message.position, source.size - message.position);
      return toTensor(readDatatype(type), readDataspace(shape).dims, rest, message);
    }
    return undefined;
  }

  /** The elements of a dataset, which stay in the file until they are needed. */
  tensor(): Tensor {
    const only = (type: number) => this.#all(type)[0] ?? damaged('a dataset is expected, and is not there');
    if (this.#all(MESSAGE.externalFiles).length > 0) unsupported('data in other files');
    const type = readDatatype(only(MESSAGE.datatype));
    const space = readDataspace(only(MESSAGE.dataspace));
    const data = readLayout(only(MESSAGE.layout), space, type.size, this.#all(MESSAGE.filters).flatMap(readFilters));
    return toTensor(type, space.dims, data, this.#header);
  }

  /** Every dataset below this group, by its path. It enters only the groups whose paths are `wanted`. */
  datasets(wanted: (path: string) => boolean): Map<string, Hdf5Object> {
    const found = new Map<string, Hdf5Object>();
    const seen = new Set<number>();
    const groups: [string, Hdf5Object][] = [['', this]];
    for (const [prefix, group] of groups) {
      visitOnce(seen, group.#header);
      for (const [name, address] of group.#addresses()) {
        const member = new Hdf5Object(this.#header.at(address));
        if (member.#all(MESSAGE.layout).length > 0) found.set(prefix + name, member);
        else if (wanted(prefix + name)) groups.push([`${prefix}${name}/`, member]);
      }
    }
    return found;
  }

  #member(name: string): Hdf5Object | undefined {
    const address = this.#addresses().get(name);
    return address === undefined ? undefined : new Hdf5Object(this.#header.at(address));
  }

  #addresses(): ReadonlyMap<string, number> {
    const links = () => [...this.#all(MESSAGE.link), ...this.#all(MESSAGE.linkInfo).flatMap(denseLinks)];
    this.#members ??= new Map([...this.#all(MESSAGE.symbolTable).flatMap(symbolTable), ...links().flatMap(readLink)]);
    return this.#members;
  }

  #all(wanted: number): Cursor[] {
    return this.#messages
      .filter(({ type }) => type === wanted)
      .map(({ shared, position }) => (shared ? unsupported('a shared message') : this.#header.at(position)));
  }
}

/** The root group. */
export const openHdf5 = (file: ByteSource): Hdf5Object => new Hdf5Object(readSuperblock(file));
