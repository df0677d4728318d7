// From the bytes of a pixel to numbers, for each element type of image/layout.h.
"use strict";

/** Every value of a small float. Without `infinities`, only all bits set is NaN, as in e4m3. */
function floatTable(exponentBits, mantissaBits, infinities = true) {
  const [top, unit] = [2 ** exponentBits - 1, 2 ** mantissaBits];
  const bias = 2 ** (exponentBits - 1) - 1;
  return Float32Array.from({ length: 2 ** (1 + exponentBits + mantissaBits) }, (_, bits) => {
    const sign = bits >> (exponentBits + mantissaBits) ? -1 : 1;
    const [exponent, mantissa] = [(bits >> mantissaBits) & top, bits % unit];
    if (exponent === top && infinities) return mantissa === 0 ? sign * Infinity : NaN;
    if (exponent === top && mantissa === unit - 1) return NaN;
    return ((sign * (exponent === 0 ? 2 * mantissa : unit + mantissa)) / unit) * 2 ** (exponent - bias);
  });
}

const READ_BITS = {
  1: (data, at) => data.getUint8(at),
  2: (data, at) => data.getUint16(at, true),
  4: (data, at) => data.getUint32(at, true),
  8: (data, at) => data.getBigUint64(at, true),
};

const fromTable = (table, bytes) => (data, at) => table[READ_BITS[bytes](data, at)];

/** Each gives the function that reads one value: a number, or a BigInt for 64-bit integers. */
const READERS = {
  u8: () => READ_BITS[1],
  u16: () => READ_BITS[2],
  u32: () => READ_BITS[4],
  u64: () => READ_BITS[8],
  i8: () => (data, at) => data.getInt8(at),
  i16: () => (data, at) => data.getInt16(at, true),
  i32: () => (data, at) => data.getInt32(at, true),
  i64: () => (data, at) => data.getBigInt64(at, true),
  unorm8: () => (data, at) => data.getUint8(at) / 255,
  unorm16: () => (data, at) => data.getUint16(at, true) / 65535,
  snorm8: () => (data, at) => Math.max(-1, data.getInt8(at) / 127),
  snorm16: () => (data, at) => Math.max(-1, data.getInt16(at, true) / 32767),
  e4m3: () => fromTable(floatTable(4, 3, false), 1),
  e5m2: () => fromTable(floatTable(5, 2), 1),
  f16: () => fromTable(floatTable(5, 10), 2),
  bf16: () => fromTable(floatTable(8, 7), 2),
  f32: () => (data, at) => data.getFloat32(at, true),
  f64: () => (data, at) => data.getFloat64(at, true),
};

/** Functions of a DataView, the offset of a pixel in it, and a channel. */
function elementOf({ element, pixel_bytes, channels }) {
  const bytes = pixel_bytes / channels;
  let bits, read;
  if (element === "unorm10") {
    bits = (data, at, channel) => (data.getUint32(at, true) >>> (10 * channel)) & 1023;
    read = (data, at, channel) => bits(data, at, channel) / (channel === 3 ? 3 : 1023);
  } else {
    const [readBits, readValue] = [READ_BITS[bytes], READERS[element]()];
    bits = (data, at, channel) => readBits(data, at + channel * bytes);
    read = (data, at, channel) => readValue(data, at + channel * bytes);
  }
  const digits = element === "unorm10" ? 3 : 2 * bytes;
  return {
    value: bytes === 8 ? (data, at, channel) => Number(read(data, at, channel)) : read,
    same: (one, other, at, channel) => bits(one, at, channel) === bits(other, at, channel),
    exact(data, at, channel) {
      const value = read(data, at, channel);
      return {
        value,
        text: Object.is(value, -0) ? "-0" : String(value),
        bits: `0x${bits(data, at, channel).toString(16).padStart(digits, "0")}`,
      };
    },
  };
}
