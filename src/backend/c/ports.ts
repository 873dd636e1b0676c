// A model's inputs and outputs, as the members of C structs.
import type { PortLayout } from '../../runtime/manifest.ts';
import { stringLiteral, typeName } from './types.ts';

export interface CPort extends PortLayout {
  /** An identifier that is made from its name. */
  readonly member: string;
}

/** The keywords of C and C++, and the macros in lower case that compilers and their headers define. */
const RESERVED = new Set(
  `alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
  complex concept const const_cast consteval constexpr constinit continue decltype default delete do double
  dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary inline int linux
  long math_errhandling mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected
  public register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast stderr
  stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual
  union unix unsigned using virtual void volatile while xor xor_eq`.split(/\s+/),
);
const MAX_IDENTIFIER = 48;

export function withMembers(ports: readonly PortLayout[], fallback: string): CPort[] {
  const taken = new Set<string>();
  return ports.map((port) => {
    const words =
      port.name
        .replace(/:0$/, '')
        .toLowerCase()
        .match(/[a-z\d]+/g) ?? [];
    const stem = [...(/^[a-z]/.test(words[0] ?? '') ? [] : [fallback]), ...words].join('_').slice(0, MAX_IDENTIFIER);
    let member = RESERVED.has(stem) || stem.endsWith('_t') ? `${stem}_` : stem;
    for (let n = 2; taken.has(member); n++) member = `${stem}_${n}`;
    taken.add(member);
    return { ...port, member };
  });
}

const extentText = (extent: number | string): string =>
  typeof extent === 'number' || /^[\w+*(), -]+$|^\?$/.test(extent) ? String(extent) : stringLiteral(extent);

/** C has no empty struct. */
export const structOf = (name: string, members: readonly string[]): string =>
  `typedef struct {\n${(members.length > 0 ? members : ['char unused;']).map((line) => `  ${line}\n`).join('')}} ${name};`;

export function tensorsStruct(name: string, ports: readonly CPort[]): string {
  return structOf(
    name,
    ports.flatMap(({ name, member, type, dims }) => [
      `/* ${stringLiteral(name)}: ${type}[${dims.map(extentText).join(', ')}] */`,
      `struct { const ${typeName(type)} *data;${dims.length > 0 ? ` int32_t dims[${dims.length}];` : ''} } ${member};`,
    ]),
  );
}

/** A statement that refuses an input, unless all the conditions hold. */
export function shapeCheck({ name, dims }: CPort, conditions: readonly string[], upper: string): string[] {
  const message = stringLiteral(`the input '${name}' must have shape [${dims.join(', ')}]`);
  return conditions.length > 0
    ? [`if (!(${conditions.join(' && ')}))`, `  return refuse(context, ${upper}_WRONG_SHAPE, ${message});`]
    : [];
}

export const bodyOf = (lines: readonly string[]): string => lines.map((line) => `  ${line}\n`).join('');
