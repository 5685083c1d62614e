// Formatting of numbers, times and names, and parsing of times.

const TIME_UNITS = ["fs", "ps", "ns", "us", "ms", "s"];

const formatGrouped = (value) => value.toLocaleString("en", { maximumFractionDigits: 6 });
const formatCount = (count, noun) => `${formatGrouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatList = (items) => new Intl.ListFormat("en-GB").format(items);

/** Format `value` at full precision. */
const formatExact = (value) => String(value).replace("Infinity", "inf");

/** Format `value` to `digits` significant digits, with the prefix "≈" if that changes it. */
function formatRounded(value, digits = 6) {
  const isLarge = Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e12;
  const rounded = isLarge ? Math.round(value) : Number(value.toPrecision(digits));
  const isSmall = rounded !== 0 && Math.abs(rounded) < 1e-4;
  return (
    (rounded === value ? "" : "≈") + (isSmall ? rounded.toExponential() : formatExact(rounded))
  );
}

/** Format `time` in the largest unit in which `step` is an integer. */
function formatTime(time, unit, step = time) {
  const largerUnit = TIME_UNITS.includes(unit) && TIME_UNITS[TIME_UNITS.indexOf(unit) + 1];
  if (largerUnit && step && step % 1000 === 0) {
    return formatTime(time / 1000, largerUnit, step / 1000);
  }
  return `${formatGrouped(time)} ${unit}`;
}

/** Format `time`, in steps of `timescale`, unrounded and in the largest unit that it reaches. */
function formatExactTime(time, [factor, unit]) {
  let value = time * factor;
  while (Math.abs(value) >= 1000 && TIME_UNITS.slice(0, -1).includes(unit)) {
    value /= 1000;
    unit = TIME_UNITS[TIME_UNITS.indexOf(unit) + 1];
  }
  return `${+value.toPrecision(15)} ${unit}`;
}

/** Parse a time such as "2us" into steps of `timescale`. Returns null if `text` is invalid. */
function parseTime(text, [factor, unit]) {
  const normalized = text.toLowerCase().replace(/[µμ]/, "u");
  const match = /^((?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:e[+-]?\d+)?)\s*([a-z]*)$/.exec(
    normalized,
  );
  if (!match) return null;
  const [value, typedUnit] = [parseFloat(match[1].replaceAll(",", "")), match[2] || unit];
  const [typedIndex, fileIndex] = [typedUnit, unit].map((name) => TIME_UNITS.indexOf(name));
  const isConvertible = typedUnit === unit || (typedIndex >= 0 && fileIndex >= 0);
  if (!isConvertible || Number.isNaN(value)) return null;
  return +((value * 1000 ** (typedIndex - fileIndex)) / factor).toPrecision(15);
}

/** Return about `count` round tick values in [`low`, `high`], at least `minStep` apart. */
function computeTicks(low, high, count, minStep = 0) {
  const rawStep = Math.max((high - low) / Math.max(1, count), minStep);
  const magnitude = 10 ** Math.floor(Math.log10(rawStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rawStep);
  const firstMultiple = Math.ceil(low / step);
  const length = Math.floor(high / step) - firstMultiple + 1;
  return Array.from({ length }, (_, index) => +((firstMultiple + index) * step).toPrecision(15));
}

/**
 * Truncate `name` until `canFit` accepts it.
 *
 * The result keeps the first character that distinguishes it from the most similar of `otherNames`.
 */
function truncateName(name, otherNames, canFit) {
  if (canFit(name)) return name;
  const characters = [...name];
  const findMismatch = (other) =>
    characters.findIndex((character, index) => character !== other[index]);
  const mismatchIndex = Math.max(0, ...otherNames.map((other) => findMismatch([...other])));
  const formatSlice = (start, stop) =>
    (start ? "…" : "") +
    characters.slice(start, stop).join("") +
    (stop < characters.length ? "…" : "");
  let stop = mismatchIndex + 1;
  let start = canFit(formatSlice(0, stop)) ? 0 : mismatchIndex;
  while (stop < characters.length && canFit(formatSlice(start, stop + 1))) stop++;
  while (start && canFit(formatSlice(start - 1, stop))) start--;
  return formatSlice(start, stop);
}
