// Sizes, counts and shares as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const GROUPED = new Intl.NumberFormat("en");

/** @param {number} size */
export function bytes(size) {
  let unit = 0;
  while (size >= 1024 ** (unit + 1)) unit++;
  return `${(size / 1024 ** unit).toFixed(unit === 0 ? 0 : 2)} ${UNITS[unit]}`;
}

/** @param {number} number */
export function count(number) {
  return GROUPED.format(number);
}

/**
 * Such as "1 block" or "1,200 blocks".
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} [whole]
 */
export function percent(part, whole = 1) {
  const exact = whole === 0 ? 0 : (100 * part) / whole;
  return exact > 0 && exact < 0.5 ? "<1%" : `${Math.round(exact)}%`;
}

/** @param {number} microseconds */
export function seconds(microseconds) {
  return `${(microseconds / 1e6).toFixed(3)} s`;
}

/**
 * A difference, with its sign.
 * @param {number} difference
 * @param {(magnitude: number) => string} format
 */
export function signed(difference, format) {
  return `${difference < 0 ? "−" : "+"}${format(Math.abs(difference))}`;
}
