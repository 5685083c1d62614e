// Formatting of bit vectors, which may contain X and Z, and truncation of long values.

const POSITIONAL_RADIXES = {
  hex: { prefix: "0x", bitsPerDigit: 4 },
  binary: { prefix: "0b", bitsPerDigit: 1 },
};

/** Replace VHDL's weak levels in the string `bits` with 0 and 1. */
const resolveWeakLevels = (bits) => bits.replaceAll("l", "0").replaceAll("h", "1");

/** Return "Z" if all unknown `bits` in [`start`, `stop`) are Z, "" if there are none, or "X". */
function classifyUnknownBits(bits, start = 0, stop = bits.length) {
  let letter = "";
  for (let index = start; index < stop; index++) {
    const bit = bits[index];
    if (bit === "z") letter = "Z";
    else if (bit !== "0" && bit !== "1" && bit !== "l" && bit !== "h") return "X";
  }
  return letter;
}

const formatHexDigit = (bits) =>
  classifyUnknownBits(bits) || parseInt(resolveWeakLevels(bits), 2).toString(16);

/** Format `value`, a BigInt or a string of `width` bits with unknowns, in `radix`. */
function formatBits(value, width, radix) {
  if (typeof value === "string") return formatUnknownBits(value, radix);
  if (width === 1 || radix === "unsigned") return String(value);
  if (radix === "signed") return String(BigInt.asIntN(width, value));
  const { prefix, bitsPerDigit } = POSITIONAL_RADIXES[radix];
  return prefix + value.toString(2 ** bitsPerDigit).padStart(Math.ceil(width / bitsPerDigit), "0");
}

/** Format a bit string as Verilog's `$display` does: a decimal with any unknown bit is X or Z. */
function formatUnknownBits(bits, radix) {
  if (bits === bits[0].repeat(bits.length)) return bits[0].toUpperCase();
  if (radix === "binary") return `0b${bits.toUpperCase()}`;
  const letter = classifyUnknownBits(bits);
  if (!letter) return formatBits(BigInt(`0b${resolveWeakLevels(bits)}`), bits.length, radix);
  if (radix !== "hex") return letter;
  const padded = bits.padStart(4 * Math.ceil(bits.length / 4), "0");
  return `0x${padded.match(/.{4}/g).map(formatHexDigit).join("")}`;
}

/** Return the placeholder for `text` when no digit fits in `maxLength`. It keeps a minus sign. */
const formatEllipsis = (text, maxLength) => (/^≈?-/.test(text) ? "-…".slice(0, maxLength) : "…");

/** Truncate `text` in the middle, so that it keeps its sign, its radix and its top digits. */
function truncateValue(text, maxLength) {
  if (text.length <= maxLength) return text;
  const digitCount = maxLength - 1 - /^(-|0[xb])?/.exec(text)[0].length;
  if (digitCount < 1) return formatEllipsis(text, maxLength);
  const tailLength = Math.floor(digitCount / 2);
  return `${text.slice(0, maxLength - 1 - tailLength)}…${text.slice(text.length - tailLength)}`;
}
