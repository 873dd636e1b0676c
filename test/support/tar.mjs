/** As GNU tar writes it, with a long name in a member of its own. */
export function tarOf(files) {
  const member = (name, content, kind, linkTo = '') => {
    const header = Buffer.alloc(512);
    header.write(name, 0, 100);
    header.write(content.length.toString(8).padStart(11, '0'), 124);
    header.write(kind, 156);
    header.write(linkTo, 157);
    header.write('ustar  ', 257);
    const checksum = header.fill(' ', 148, 156).reduce((total, byte) => total + byte);
    header.write(`${checksum.toString(8).padStart(6, '0')}\0`, 148);
    return [header, content, Buffer.alloc(-content.length & 511)];
  };
  const members = Object.entries(files).flatMap(([name, content]) => [
    ...(name.length > 100 ? member('././@LongLink', Buffer.from(`${name}\0`), 'L') : []),
    ...(content.linkTo ? member(name, Buffer.alloc(0), '2', content.linkTo) : member(name, content, '0')),
  ]);
  return Buffer.concat([...members, Buffer.alloc(1024)]);
}
