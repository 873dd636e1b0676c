// The functions that shaders call. Each shader holds those that it reaches.
import { reachable } from '../../base/traversal.ts';
import { WIDE_FUNCTIONS } from './wide.ts';

/**
 * A driver may regroup or fuse sums, take NaN for a number, and be a few units off in a quotient or a root. The mathematics,
 * and any rounding that follows, count on none of that. So these look at the bits, or hide a value behind a zero that the
 * driver cannot know. A quotient or a root is mended by its remainder, which is small enough for 32 bits to hold.
 * `F`, `I`, `U` and `B` are a scalar or a vector of each kind, and `@` tells the two forms of a name apart.
 */
const ON_LANES = `
fn hidden@(a: F) -> F { return bitcast<F>(bitcast<U>(a) ^ U(u32(args[0].x))); }
fn field@(a: F) -> I { return (bitcast<I>(a) >> U(23u)) & I(255); }
fn digits@(a: F) -> I { return (bitcast<I>(a) & I(0x7fffff)) | I(0x800000); }
fn normal@(a: F) -> B { return U(field@(a) - I(2)) < U(252u); }
fn nan@(a: F) -> B { return (bitcast<U>(a) & U(0x7fffffffu)) > U(0x7f800000u); }
fn f_min@(a: F, b: F) -> F { return select(b, a, (a < b) | nan@(a)); }
fn f_max@(a: F, b: F) -> F { return select(b, a, (b < a) | nan@(a)); }
fn mended@(a: F, rest: I, step: I, applies: B) -> F {
  return bitcast<F>(bitcast<I>(a) + select(I(), I(round(F(rest) / F(step))), applies & normal@(a)));
}
fn f_div@(a: F, b: F) -> F {
  let q = a / hidden@(b); let shift = U(field@(a) - field@(b) - field@(q) + I(150));
  return mended@(q, (digits@(a) << shift) - digits@(q) * digits@(b), digits@(b), normal@(a) & normal@(b));
}
fn f_sqrt@(a: F) -> F {
  let q = sqrt(a); let shift = U(field@(a) - field@(q) * 2 + I(150));
  return mended@(q, (digits@(a) << shift) - digits@(q) * digits@(q), digits@(q) * 2, normal@(a));
}
fn i32_of_f@(a: F) -> I { return select(select(I(a), I(0x7fffffff), a >= F(0x1p31f)), I(), nan@(a)); }
fn u32_of_f@(a: F) -> U { return select(select(U(a), U(0xffffffffu), a >= F(0x1p32f)), U(), nan@(a)); }
`;

const DOTS = `
fn dotInt8(a: i32, b: i32) -> i32 { return dot4I8Packed(u32(a), u32(b)); }
fn dotInt8_4(a: vec4i, b: vec4i) -> vec4i { return vec4i(dotInt8(a.x, b.x), dotInt8(a.y, b.y), dotInt8(a.z, b.z), dotInt8(a.w, b.w)); }
`;

const inForm = (suffix: string, types: Readonly<Record<string, string>>): string =>
  ON_LANES.replaceAll('@', suffix).replace(/\b[FIUB]\b/g, (kind) => types[kind]);

const FUNCTIONS = new Map(
  [
    WIDE_FUNCTIONS,
    inForm('', { F: 'f32', I: 'i32', U: 'u32', B: 'bool' }),
    inForm('_4', { F: 'vec4f', I: 'vec4i', U: 'vec4u', B: 'vec4<bool>' }),
    DOTS,
  ]
    .flatMap((text) => text.trim().split(/\n(?=fn )/))
    .map((text) => [text.slice(3, text.indexOf('(')), text]),
);

const calledIn = (text: string): string[] => (text.match(/\w+(?=\()/g) ?? []).filter((name) => FUNCTIONS.has(name));

/** The definitions that some code needs. */
export function functionsFor(code: string): string[] {
  const called = reachable(calledIn(code), (name) => calledIn(FUNCTIONS.get(name) as string));
  return [...FUNCTIONS].flatMap(([name, text]) => (called.has(name) ? text : []));
}
