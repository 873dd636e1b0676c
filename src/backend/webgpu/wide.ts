// WGSL has no 64-bit types. These functions work on two words, the low one first, and give the very bits that a
// processor does. A name says what a function takes: `l` for either kind of integer, `i` or `u` for one, `d` for float64.

const INTEGERS = `
fn l_add(a: vec2u, b: vec2u) -> vec2u { let low = a.x + b.x; return vec2u(low, a.y + b.y + u32(low < a.x)); }
fn l_sub(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn l_neg(a: vec2u) -> vec2u { return l_sub(vec2u(), a); }
fn l_signed(a: vec2u, isNegative: bool) -> vec2u { return select(a, l_neg(a), isNegative); }
fn l_eq(a: vec2u, b: vec2u) -> bool { return all(a == b); }
fn l_any(a: vec2u) -> bool { return (a.x | a.y) != 0u; }
fn l_top(a: vec2u) -> bool { return a.y >= 0x80000000u; }
fn l_wide(a: u32, b: u32) -> vec2u {
  let x = vec2u(a & 0xffffu, a >> 16u); let y = vec2u(b & 0xffffu, b >> 16u);
  let middle = x.y * y.x + ((x.x * y.x) >> 16u);
  return vec2u(a * b, x.y * y.y + (middle >> 16u) + (((middle & 0xffffu) + x.x * y.y) >> 16u));
}
fn l_mul(a: vec2u, b: vec2u) -> vec2u { return l_wide(a.x, b.x) + vec2u(0u, a.x * b.y + a.y * b.x); }
fn l_left(a: vec2u, n: u32) -> vec2u {
  let moved = vec2u(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
  return select(select(moved, vec2u(0u, moved.x), n >= 32u), vec2u(), n >= 64u);
}
fn l_right(a: vec2u, n: u32) -> vec2u {
  let moved = vec2u((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
  return select(select(moved, vec2u(moved.y, 0u), n >= 32u), vec2u(), n >= 64u);
}
fn l_zeros(a: vec2u) -> u32 { return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u); }
fn l_shl(a: vec2u, b: vec2u) -> vec2u { return l_left(a, b.x & 63u); }
fn u_shr(a: vec2u, b: vec2u) -> vec2u { return l_right(a, b.x & 63u); }
fn i_shr(a: vec2u, b: vec2u) -> vec2u { let fill = vec2u(0u - (a.y >> 31u)); return u_shr(a ^ fill, b) ^ fill; }
fn u_lt(a: vec2u, b: vec2u) -> bool { return select(a.y < b.y, a.x < b.x, a.y == b.y); }
fn i_lt(a: vec2u, b: vec2u) -> bool { return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y); }
fn u_le(a: vec2u, b: vec2u) -> bool { return !u_lt(b, a); }
fn i_le(a: vec2u, b: vec2u) -> bool { return !i_lt(b, a); }
fn u_abs(a: vec2u) -> vec2u { return a; }
fn i_abs(a: vec2u) -> vec2u { return l_signed(a, l_top(a)); }
fn u_div(a: vec2u, b: vec2u) -> vec2u {
  if (a.y | b.y) == 0u { return vec2u(a.x / b.x, 0u); }
  var quotient = vec2u(); var rest = a;
  for (var n = i32(l_zeros(b)) - i32(l_zeros(a)); n >= 0; n--) {
    let part = l_left(b, u32(n));
    quotient = l_left(quotient, 1u);
    if u_le(part, rest) { rest = l_sub(rest, part); quotient.x |= 1u; }
  }
  return quotient;
}
fn i_div(a: vec2u, b: vec2u) -> vec2u { return l_signed(u_div(i_abs(a), i_abs(b)), l_top(a ^ b)); }
fn u_rem(a: vec2u, b: vec2u) -> vec2u { return l_sub(a, l_mul(u_div(a, b), b)); }
fn i_rem(a: vec2u, b: vec2u) -> vec2u { return l_sub(a, l_mul(i_div(a, b), b)); }
fn i_of_i32(a: i32) -> vec2u { return vec2u(u32(a), u32(a >> 31u)); }
`;

/** `l_float` rounds m * 2^e to the bits of a float with so many digits after its point, and so large a bias. */
const ROUNDING = `
fn l_nearest(m: vec2u, n: u32) -> vec2u {
  let whole = l_right(m, n); let rest = l_left(m, 64u - n);
  return l_add(whole, vec2u(u32(u_lt(vec2u(0u, 0x80000000u), rest | vec2u(whole.x & 1u, 0u))), 0u));
}
fn l_float(m: vec2u, e: i32, digits: u32, bias: i32) -> vec2u {
  let zeros = l_zeros(m); let field = e - i32(zeros) + 63 + bias;
  let kept = l_nearest(l_left(m, zeros), 63u - digits + u32(max(1 - field, 0)));
  let bits = l_add(l_left(vec2u(u32(max(field, 1) - 1), 0u), digits), kept);
  return select(vec2u(), select(bits, l_left(vec2u(u32(2 * bias + 1), 0u), digits), field > 2 * bias), l_any(m));
}
fn l_sticky(m: vec2u, isInexact: bool) -> vec2u { return m | vec2u(u32(isInexact), 0u); }
fn f_make(sign: u32, m: vec2u, e: i32) -> f32 { return bitcast<f32>(l_float(m, e, 23u, 127).x | (sign & 0x80000000u)); }
fn d_make(sign: u32, m: vec2u, e: i32) -> vec2u { return l_float(m, e, 52u, 1023) | vec2u(0u, sign & 0x80000000u); }
`;

const DOUBLES = `
fn d_abs(a: vec2u) -> vec2u { return a & vec2u(0xffffffffu, 0x7fffffffu); }
fn d_neg(a: vec2u) -> vec2u { return a ^ vec2u(0u, 0x80000000u); }
fn d_zero(a: vec2u) -> bool { return !l_any(d_abs(a)); }
fn d_special(a: vec2u) -> bool { return d_abs(a).y >= 0x7ff00000u; }
fn d_nan(a: vec2u) -> bool { return u_lt(vec2u(0u, 0x7ff00000u), d_abs(a)); }
fn d_extreme(sign: u32, isNan: bool) -> vec2u { return vec2u(0u, select(0x7ff00000u | (sign & 0x80000000u), 0x7ff80000u, isNan)); }
fn d_digits(a: vec2u) -> vec2u { return vec2u(a.x, (a.y & 0xfffffu) | (u32(d_abs(a).y >= 0x100000u) << 20u)); }
fn d_power(a: vec2u) -> i32 { return max(i32(d_abs(a).y >> 20u), 1) - 1075; }
fn d_rank(a: vec2u) -> vec2u { return l_signed(d_abs(a), l_top(a)); }
fn d_eq(a: vec2u, b: vec2u) -> bool { return l_eq(d_rank(a), d_rank(b)) & !d_nan(a); }
fn d_lt(a: vec2u, b: vec2u) -> bool { return i_lt(d_rank(a), d_rank(b)) & !(d_nan(a) | d_nan(b)); }
fn d_le(a: vec2u, b: vec2u) -> bool { return i_le(d_rank(a), d_rank(b)) & !(d_nan(a) | d_nan(b)); }
fn d_add(x: vec2u, y: vec2u) -> vec2u {
  let swaps = u_lt(d_abs(x), d_abs(y)); let a = select(x, y, swaps); let b = select(y, x, swaps);
  let gap = u32(d_power(a) - d_power(b)); let whole = l_left(d_digits(b), 10u); let kept = l_right(whole, gap);
  let m = l_add(l_left(d_digits(a), 10u), l_signed(l_sticky(kept, !l_eq(l_left(kept, gap), whole)), l_top(a ^ b)));
  let sum = d_make(select(a.y & b.y, a.y, l_any(m)), m, d_power(a) - 10);
  return select(sum, d_extreme(a.y, d_nan(a) | l_eq(a, d_neg(b))), d_special(a));
}
fn d_sub(a: vec2u, b: vec2u) -> vec2u { return d_add(a, d_neg(b)); }
fn d_mul(a: vec2u, b: vec2u) -> vec2u {
  let n = vec2u(l_zeros(d_digits(a)), l_zeros(d_digits(b))); let x = l_left(d_digits(a), n.x); let y = l_left(d_digits(b), n.y);
  let low = l_wide(x.x, y.x); let first = l_add(l_wide(x.y, y.x), vec2u(low.y, 0u));
  let second = l_add(l_wide(x.x, y.y), vec2u(first.x, 0u));
  let high = l_add(l_add(l_wide(x.y, y.y), vec2u(first.y, 0u)), vec2u(second.y, 0u));
  let product = d_make(a.y ^ b.y, l_sticky(high, (low.x | second.x) != 0u), d_power(a) + d_power(b) + 64 - i32(n.x + n.y));
  return select(product, d_extreme(a.y ^ b.y, d_nan(a) | d_nan(b) | d_zero(a) | d_zero(b)), d_special(a) | d_special(b));
}
fn d_div(a: vec2u, b: vec2u) -> vec2u {
  let n = vec2u(l_zeros(d_digits(a)), l_zeros(d_digits(b))) - 1u; let y = l_left(d_digits(b), n.y);
  var rest = l_left(d_digits(a), n.x); var m = vec2u();
  for (var i = 0; i < 58; i++) {
    let fits = u_le(y, rest);
    m = l_sticky(l_left(m, 1u), fits); rest = l_left(select(rest, l_sub(rest, y), fits), 1u);
  }
  let digits = select(l_sticky(m, l_any(rest)), vec2u(), d_special(b));
  let isNan = d_nan(a) | d_nan(b) | (d_zero(a) & d_zero(b)) | (d_special(a) & d_special(b));
  let quotient = d_make(a.y ^ b.y, digits, d_power(a) - d_power(b) - 57 + i32(n.y) - i32(n.x));
  return select(quotient, d_extreme(a.y ^ b.y, isNan), isNan | d_special(a) | d_zero(b));
}
fn d_sqrt(a: vec2u) -> vec2u {
  let zeros = l_zeros(d_digits(a)); let n = zeros - u32((d_power(a) - i32(zeros)) & 1);
  var coming = l_left(d_digits(a), n); var rest = vec2u(); var m = vec2u();
  for (var i = 0; i < 58; i++) {
    rest = l_left(rest, 2u) | l_right(coming, 62u); coming = l_left(coming, 2u);
    let trial = l_sticky(l_left(m, 2u), true); let fits = u_le(trial, rest);
    m = l_sticky(l_left(m, 1u), fits); rest = select(rest, l_sub(rest, trial), fits);
  }
  let root = select(d_make(0u, l_sticky(m, l_any(rest)), ((d_power(a) - i32(n)) >> 1u) - 26), a, d_special(a));
  return select(select(root, d_extreme(0u, true), l_top(a)), a, d_zero(a));
}
fn d_whole(a: vec2u, m: vec2u) -> vec2u { return select(d_make(a.y, m, 0), a, d_power(a) >= 0); }
fn d_round(a: vec2u) -> vec2u { return d_whole(a, l_nearest(d_digits(a), u32(-d_power(a)))); }
fn d_floor(a: vec2u) -> vec2u {
  let n = u32(-d_power(a)); let m = l_right(d_digits(a), n);
  return d_whole(a, l_add(m, vec2u(u32(l_top(a) & !l_eq(l_left(m, n), d_digits(a))), 0u)));
}
fn d_ceil(a: vec2u) -> vec2u { return d_neg(d_floor(d_neg(a))); }
fn d_min(a: vec2u, b: vec2u) -> vec2u { return select(b, a, d_lt(a, b) | d_nan(a)); }
fn d_max(a: vec2u, b: vec2u) -> vec2u { return select(b, a, d_lt(b, a) | d_nan(a)); }
`;

/** A float saturates on its way to an integer, and NaN gives zero. */
const CONVERSIONS = `
fn d_of_u(a: vec2u) -> vec2u { return d_make(0u, a, 0); }
fn d_of_i(a: vec2u) -> vec2u { return d_make(a.y, i_abs(a), 0); }
fn f_of_u(a: vec2u) -> f32 { return f_make(0u, a, 0); }
fn f_of_i(a: vec2u) -> f32 { return f_make(a.y, i_abs(a), 0); }
fn d_of_f(a: f32) -> vec2u {
  let bits = bitcast<u32>(a); let field = (bits >> 23u) & 255u; let fraction = bits & 0x7fffffu;
  let finite = d_make(bits, vec2u(fraction | (u32(field > 0u) << 23u), 0u), max(i32(field), 1) - 150);
  return select(finite, d_extreme(bits, fraction != 0u), field == 255u);
}
fn f_of_d(a: vec2u) -> f32 {
  return bitcast<f32>(bitcast<u32>(f_make(a.y, d_digits(a), d_power(a))) | (u32(d_nan(a)) << 22u));
}
fn d_size(a: vec2u, most: vec2u) -> vec2u {
  let e = d_power(a); let size = select(l_right(d_digits(a), u32(-e)), l_left(d_digits(a), u32(e)), e >= 0);
  return select(select(size, most, (e > 11) | u_lt(most, size)), vec2u(), d_nan(a));
}
fn d_bounded(a: vec2u, most: vec2u) -> vec2u { return l_signed(d_size(a, l_add(most, vec2u(a.y >> 31u, 0u))), l_top(a)); }
fn i_of_d(a: vec2u) -> vec2u { return d_bounded(a, vec2u(0xffffffffu, 0x7fffffffu)); }
fn u_of_d(a: vec2u) -> vec2u { return select(d_size(a, vec2u(0xffffffffu)), vec2u(), l_top(a)); }
fn i32_of_d(a: vec2u) -> i32 { return i32(d_bounded(a, vec2u(0x7fffffffu, 0u)).x); }
fn u32_of_d(a: vec2u) -> u32 { return select(d_size(a, vec2u(0xffffffffu, 0u)).x, 0u, l_top(a)); }
`;

export const WIDE_FUNCTIONS = INTEGERS + ROUNDING + DOUBLES + CONVERSIONS;
