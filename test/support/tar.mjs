/** As GNU tar writes it, with a long name in a member of its own. */
export function tarOf(files) {
  const member = (name, content, kind) => {
    const header = Buffer.alloc(512);
    header.write(name, 0, 100);
    header.write(content.length.toString(8).padStart(11, '0'), 124);
    header.write(kind, 156);
    header.write('ustar  ', 257);
    return [header, content, Buffer.alloc(-content.length & 511)];
  };
  const members = Object.entries(files).flatMap(([name, content]) => [
    ...(name.length > 100 ? member('././@LongLink', Buffer.from(`${name}\0`), 'L') : []),
    ...member(name, content, '0'),
  ]);
  return Buffer.concat([...members, Buffer.alloc(1024)]);
}
