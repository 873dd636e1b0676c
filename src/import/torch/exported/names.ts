// The rows of the table that the targets of exported nodes stand for.

/** Python's functions on sizes whose rows have other names. */
const PYTHON = new Map(
  Object.entries({
    truediv: 'div',
    mod: 'remainder',
    pow: 'python::pow',
    and_: '__and__',
    or_: '__or__',
    lshift: '__lshift__',
    rshift: '__rshift__',
    getitem: '__getitem__',
    trunc: 'Int',
    sym_int: 'Int',
    sym_float: 'Float',
    sym_not: '__not__',
    sym_max: 'prim::max',
    sym_min: 'prim::min',
    max: 'prim::max',
    min: 'prim::min',
    _sym_sqrt: 'sqrt',
  }),
);

/** The overload is left out, since the arguments choose one. */
export function operatorNamed(target: string): string {
  const [, namespace, name] = /^torch\.ops\.([^.]+)\.([^.]+)/.exec(target) ?? [];
  if (name) return namespace === 'aten' ? name : `${namespace}::${name}`;
  const [, bare] = /^(?:(?:_operator|math|torch)\.)?(\w+)$/.exec(target) ?? [];
  return bare ? (PYTHON.get(bare) ?? bare) : `python::${target}`;
}
