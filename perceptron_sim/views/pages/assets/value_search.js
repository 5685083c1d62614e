// Parsing of a searched value, and the scan of a track for it.
//
// A query matches the entries that are numbers from `low` to `high`, and those that are labels
// which `matchesLabel` accepts. No entry is formatted, so a scan of millions takes milliseconds.

const EMPTY_QUERY = { low: NaN, high: NaN, matchesLabel: () => false };
const RADIX_BY_LETTER = { x: "hex", h: "hex", b: "binary", d: "unsigned" };

/** Parse `text` as a value of `track`. Returns either `{ query }` or `{ error }`, a message. */
function parseValueQuery(text, track) {
  if (track.width) return parseBitsQuery(text, track);
  const value = Number(text.replace(/^≈/, "").replace(/inf$/i, "Infinity"));
  if (Number.isNaN(value) && track.isAnalog) return { error: `“${text}” is not a number.` };
  const [low, high] = computeRoundingInterval(value);
  const matchesLabel = (label) =>
    typeof label === "number" ? low <= label && label <= high : label === text;
  return { query: { low, high, matchesLabel } };
}

/** Return the range of reals that a lane shows as `value`, or only `value` if it has more digits. */
function computeRoundingInterval(value) {
  const magnitude = Math.abs(value);
  const isDisplayed = Number(formatRounded(value).replace("≈", "")) === value;
  if (!isDisplayed || !magnitude) return [value, value];
  const computeHalfUnit = (bound) => {
    const unit = 10 ** (Math.floor(Math.log10(bound)) - 5);
    return (bound < 1e12 ? Math.min(1, unit) : unit) / 2;
  };
  // Just below a power of ten, the unit of the last digit is ten times smaller.
  const low = magnitude - computeHalfUnit(magnitude * (1 - 1e-13));
  const high = magnitude + computeHalfUnit(magnitude);
  return value > 0 ? [low, high] : [-high, -low];
}

/** Parse a number in the track's radix, or with a prefix such as 0x, 0b or 8'h, or X or Z. */
function parseBitsQuery(text, track) {
  const { name, width } = track;
  const literal = text.toLowerCase().replaceAll("_", "");
  if (/^[xzuwlh]$/.test(literal)) {
    const matchesLabel = (label) => label.includes(literal);
    return { query: { ...EMPTY_QUERY, matchesLabel } };
  }
  const [, sign, cLetter, verilogLetter, digits] = /^([+-]?)(?:0([xb])|\d*'s?([hbd]))?(.*)$/s.exec(
    literal,
  );
  const radix = RADIX_BY_LETTER[cLetter ?? verilogLetter] ?? track.radix;
  const digitPattern = { hex: /^[\da-fxz]+$/, binary: /^[01xz]+$/ }[radix] ?? /^\d+$/;
  const hasUnknowns = /[xz]/.test(digits);
  if (!digitPattern.test(digits) || (sign && hasUnknowns)) {
    return {
      error: `Cannot read “${text}” as ${radix}. Write a value such as -5, 0x1f, 0b10X or X.`,
    };
  }
  const { prefix = "", bitsPerDigit } = POSITIONAL_RADIXES[radix] ?? {};
  const value = BigInt(prefix + digits.replace(/[xz]/g, "0")) * (sign === "-" ? -1n : 1n);
  const [signedValue, unsignedValue] = [BigInt.asIntN(width, value), BigInt.asUintN(width, value)];
  if (value !== signedValue && value !== unsignedValue) {
    return { error: `${text} does not fit in the ${formatCount(width, "bit")} of ${name}.` };
  }
  const bits = unsignedValue.toString(2).padStart(width, "0");
  const matchesBits = createBitsMatcher(bits, hasUnknowns ? digits : "", bitsPerDigit);
  if (hasUnknowns) return { query: { ...EMPTY_QUERY, matchesLabel: matchesBits } };

  // A value that float64 cannot represent is a label, so rounding must not match another value.
  const number = Number(track.signed ? signedValue : unsignedValue);
  const encoded = Number.isSafeInteger(number) ? number : NaN;
  const hexLabel = `#${unsignedValue.toString(16)}`;
  const matchesLabel = (label) => label === hexLabel || matchesBits(label);
  return { query: { low: encoded, high: encoded, matchesLabel } };
}

/**
 * Return a predicate for the labels that are bit strings equal to `bits`.
 *
 * Where `digits` has an X or a Z, the label must instead show that digit.
 */
function createBitsMatcher(bits, digits, bitsPerDigit) {
  const expectedLevels = [...bits];
  const unknownDigits = [];
  [...digits].forEach((digit, index) => {
    if (!"xz".includes(digit)) return;
    const stop = Math.max(0, bits.length - (digits.length - 1 - index) * bitsPerDigit);
    const start = Math.max(0, stop - bitsPerDigit);
    expectedLevels.fill(null, start, stop);
    unknownDigits.push({ start, stop, digit: digit.toUpperCase() });
  });
  // The low bits change most often, so comparing them first rejects most labels early.
  const knownIndices = [...expectedLevels.keys()].filter((index) => expectedLevels[index]);
  knownIndices.reverse();
  return (label) => {
    if (label[0] === "#") return false;
    for (const index of knownIndices) {
      const [expected, level] = [expectedLevels[index], label[index]];
      if (level !== expected && level !== (expected === "1" ? "h" : "l")) return false;
    }
    return unknownDigits.every(
      ({ start, stop, digit }) => classifyUnknownBits(label, start, stop) === digit,
    );
  };
}

/** Return the first index from `startIndex`, in `direction`, that matches the query, or -1. */
function findMatchingIndex({ values, labels }, { low, high, matchesLabel }, startIndex, direction) {
  const hasLabels = labels.length > 0;
  const isRejected = new Uint8Array(labels.length);
  for (let index = startIndex; index >= 0 && index < values.length; index += direction) {
    const value = values[index];
    const labelIndex = Math.floor(value);
    if (!hasLabels || !(value > labelIndex)) {
      if (low <= value && value <= high) return index;
    } else if (!isRejected[labelIndex]) {
      if (matchesLabel(labels[labelIndex])) return index;
      isRejected[labelIndex] = 1;
    }
  }
  return -1;
}
