const MASK_DELTA = 0xa282ead8;

/** A CRC-32C as TensorFlow and LevelDB store it. */
export const masked = (crc: number): number => (((crc >>> 15) | (crc << 17)) + MASK_DELTA) >>> 0;
