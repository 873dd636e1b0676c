// TensorFlow's three hashes of a byte string, each of 64 bits.

const wrap = (x: bigint): bigint => BigInt.asUintN(64, x);
const rotateRight = (x: bigint, by: bigint): bigint => wrap((wrap(x) >> by) | (x << (64n - by)));
const rotateLeft = (x: bigint, by: bigint): bigint => rotateRight(x, 64n - by);
const shiftMix = (x: bigint): bigint => wrap(x) ^ (wrap(x) >> 47n);

/** Little-endian. What lies past the end is zero. */
function wordAt(string: string, start: number): bigint {
  let word = 0;
  for (let i = 3; i >= 0; i--) word = word * 256 + (string.charCodeAt(start + i) || 0);
  return BigInt(word);
}

const longAt = (string: string, start: number): bigint => wordAt(string, start) | (wordAt(string, start + 4) << 32n);

const K0 = 0xc3a5c85c97cb3127n;
const K1 = 0xb492b66fbe98f273n;
const K2 = 0x9ae16a3b2f90404fn;

const mixPair = (u: bigint, v: bigint, factor: bigint): bigint =>
  wrap(shiftMix((v ^ shiftMix((u ^ v) * factor)) * factor) * factor);

/** FarmHash of up to 64 bytes. */
function farmShort(string: string): bigint {
  const { length } = string;
  const size = BigInt(length);
  const at = (start: number) => longAt(string, start < 0 ? length + start : start);
  const factor = K2 + 2n * size;
  if (length === 0) return K2;
  if (length < 4) {
    const y = BigInt(string.charCodeAt(0) + (string.charCodeAt(length >> 1) << 8));
    const z = BigInt(length + (string.charCodeAt(length - 1) << 2));
    return wrap(shiftMix((y * K2) ^ (z * K0)) * K2);
  }
  if (length < 8) return mixPair(size + (wordAt(string, 0) << 3n), wordAt(string, length - 4), factor);
  if (length <= 16) {
    const a = at(0) + K2;
    const b = at(-8);
    return mixPair(rotateRight(b, 37n) * factor + a, (rotateRight(a, 25n) + b) * factor, factor);
  }
  const a = at(0) * (length <= 32 ? K1 : K2);
  const c = at(-8) * factor;
  const y = rotateRight(a + at(8), 43n) + rotateRight(c, 30n) + at(-16) * K2;
  const z = mixPair(y, a + rotateRight(at(8) + K2, 18n) + c, factor);
  if (length <= 32) return z;
  const e = at(16) * factor;
  const g = (y + at(-32)) * factor;
  const h = (z + at(-24)) * factor;
  return mixPair(rotateRight(e + at(24), 43n) + rotateRight(g, 30n) + h, e + rotateRight(at(24) + a, 18n) + g, factor);
}

/** The same of more, in blocks of 64. The last block ends at the end, and so may overlap the one before. */
function farmLong(string: string): bigint {
  const at = (start: number) => longAt(string, start);
  const seeded = (start: number, first: bigint, second: bigint) => {
    const a = first + at(start);
    const sum = a + at(start + 8) + at(start + 16);
    const last = at(start + 24);
    return [wrap(sum + last), wrap(rotateRight(second + a + last, 21n) + rotateRight(sum, 44n) + a)];
  };
  let x = 81n * K2 + at(0);
  let y = 81n * K1 + 113n;
  let z = shiftMix(y * K2 + 113n) * K2;
  let v = [0n, 0n];
  let w = [0n, 0n];
  const absorb = (start: number, factor: bigint, weight: bigint) => {
    const mixed = wrap((rotateRight(x + y + v[0] + at(start + 8), 37n) * factor) ^ (w[1] * weight));
    y = wrap(rotateRight(y + v[1] + at(start + 48), 42n) * factor + v[0] * weight + at(start + 40));
    x = wrap(rotateRight(z + w[0], 33n) * factor);
    v = seeded(start, v[1] * factor, mixed + w[0]);
    w = seeded(start + 32, x + w[1], y + at(start + 16));
    z = mixed;
  };
  for (let start = 0; start + 64 < string.length; start += 64) absorb(start, K1, 1n);
  const factor = K1 + ((z & 255n) << 1n);
  w[0] += BigInt((string.length - 1) & 63);
  v[0] += w[0];
  w[0] += v[0];
  absorb(string.length - 64, factor, 9n);
  return mixPair(mixPair(v[0], w[0], factor) + shiftMix(y) * K0 + z, mixPair(v[1], w[1], factor) + x, factor);
}

/** FarmHash's Fingerprint64. */
export const farmHash = () => (string: string) => (string.length <= 64 ? farmShort : farmLong)(string);

/** MurmurHash64A, with TensorFlow's seed. */
export const murmurHash = () => (string: string) => {
  const factor = 0xc6a4a7935bd1e995n;
  let hash = 0xdecafcaffen ^ (BigInt(string.length) * factor);
  for (let start = 0; start < string.length; start += 8) {
    const block = longAt(string, start);
    hash = wrap((hash ^ (start + 8 > string.length ? block : shiftMix(block * factor) * factor)) * factor);
  }
  return shiftMix(shiftMix(hash) * factor);
};

/** SipHash-2-4. The halves of the key are in decimal. */
export const sipHash = (low: string, high: string) => (string: string) => {
  let a = wrap(BigInt(low)) ^ 0x736f6d6570736575n;
  let b = wrap(BigInt(high)) ^ 0x646f72616e646f6dn;
  let c = wrap(BigInt(low)) ^ 0x6c7967656e657261n;
  let d = wrap(BigInt(high)) ^ 0x7465646279746573n;
  const rounds = (count: number) => {
    for (let i = 0; i < count; i++) {
      a = wrap(a + b);
      b = rotateLeft(b, 13n) ^ a;
      c = wrap(c + d);
      d = rotateLeft(d, 16n) ^ c;
      a = wrap(rotateLeft(a, 32n) + d);
      d = rotateLeft(d, 21n) ^ a;
      c = wrap(c + b);
      b = rotateLeft(b, 17n) ^ c;
      c = rotateLeft(c, 32n);
    }
  };
  for (let start = 0; start <= string.length; start += 8) {
    const block = longAt(string, start) | (start + 8 > string.length ? BigInt(string.length & 255) << 56n : 0n);
    d ^= block;
    rounds(2);
    a ^= block;
  }
  c ^= 255n;
  rounds(4);
  return a ^ b ^ c ^ d;
};
