import { readdirSync, readFileSync } from 'node:fs';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { fixture, readCase } from '../../support/cases.ts';

/** Every archive of a family, with its case. */
export const archivesOf = (family) =>
  readdirSync(fixture(family)).flatMap((name) => {
    const recorded = readCase(family, name);
    return [recorded.model, ...recorded.others].map((file) => ({
      ...recorded,
      name,
      file,
      path: fixture(family, name, file),
    }));
  });

export const membersOf = (path) => unzipSync(typeof path === 'string' ? readFileSync(path) : path);

/** A copy of an archive with the member whose name has this ending changed, or dropped for `undefined`. */
export function edited(path, ending, edit) {
  const members = membersOf(path);
  const name = Object.keys(members).find((own) => own.endsWith(ending));
  const content = edit(strFromU8(members[name], true));
  delete members[name];
  return zipSync(content === undefined ? members : { ...members, [name]: strToU8(content, true) });
}

/** A TorchScript archive of a module with no attributes, whose `forward` takes `x` and has these lines. */
export function scriptOf(
  lines,
  { version = 10, parameters = 'x: Tensor', pickle = '\x80\x02c__torch__\nM\n)\x81}b.' } = {},
) {
  const code = [
    'class M(Module):',
    `  def forward(self: __torch__.M, ${parameters}) -> Tensor:`,
    ...lines.map((line) => `    ${line}`),
  ];
  const members = {
    'data.pkl': pickle,
    'constants.pkl': '\x80\x02).',
    version: `${version}\n`,
    'code/__torch__.py': `${code.join('\n')}\n`,
  };
  return zipSync(Object.fromEntries(Object.entries(members).map(([name, text]) => [`m/${name}`, strToU8(text, true)])));
}

export const floats = (dims, values) => ({
  type: 'float32',
  dims,
  data: values ? Float32Array.from(values) : new Float32Array(dims.reduce((a, b) => a * b, 1)),
});
