// The value changes of one signal.

const RADIXES = ["signed", "unsigned", "hex", "binary"];
const EXTENT_BLOCK_SIZE = 256; // entries per cached minimum and maximum

/** Return the number of `sortedValues` that are <= `limit`. */
function bisectRight(sortedValues, limit) {
  let [low, high] = [0, sortedValues.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sortedValues[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Return the minimum and maximum of the finite `values` with indices in [`start`, `stop`). */
function computeExtent(values, start = 0, stop = values.length) {
  let [low, high] = [Infinity, -Infinity];
  for (let index = start; index < stop; index++) {
    const value = values[index];
    if (value < low && value > -Infinity) low = value;
    if (value > high && value < Infinity) high = value;
  }
  return [low, high];
}

/** Return the minimum and the maximum of each whole block of `values`, as one flat array. */
function computeBlockExtents(values) {
  const computeBlock = (_, block) =>
    computeExtent(values, block * EXTENT_BLOCK_SIZE, (block + 1) * EXTENT_BLOCK_SIZE);
  return Array.from({ length: values.length / EXTENT_BLOCK_SIZE }, computeBlock).flat();
}

/** Widen an empty or single-point extent, so that it can serve as a plot range. */
function ensureNonEmptyExtent([low, high]) {
  if (low > high) return [0, 1];
  return low < high ? [low, high] : [low, high + (Math.abs(high) || 1)];
}

/**
 * A signal that takes `values[i]` at `times[i]` and holds it until the next entry.
 *
 * NaN marks a missing value. An event has one entry per trigger, and holds no value in between.
 * If the track has `labels`, the value `i + 0.5` encodes `labels[i]`.
 */
class Track {
  constructor(declaration, { times, values, labels }) {
    Object.assign(this, declaration, { times, values, labels });
    this.path = this.scope ? `${this.scope}.${this.name}` : this.name;
    this.radixOverride = null;
    // Computed while the page loads, because it would otherwise delay the first zoom out.
    if (this.isAnalog) this.blockExtents = computeBlockExtents(values);
  }

  get radix() {
    const isWide = this.width > (this.signed ? 64 : 32);
    return this.radixOverride ?? (isWide ? "hex" : this.signed ? "signed" : "unsigned");
  }

  /** Return the index of the entry that holds at `time`, or -1 before the first entry. */
  findIndex(time) {
    return bisectRight(this.times, time) - 1;
  }

  /** Return a BigInt for bits, a number for a real, a string for text or X/Z bits, or null. */
  getValue(index) {
    const encoded = this.values[index];
    const value = this.labels.length && encoded % 1 ? this.labels[encoded - 0.5] : encoded;
    if (value === undefined || value === null || Number.isNaN(value)) return null;
    const isBits = this.width && (typeof value === "number" || value[0] === "#");
    return isBits ? BigInt.asUintN(this.width, BigInt(String(value).replace("#", "0x"))) : value;
  }

  /** Return the numeric value at `time` with its sign applied, or null if it is missing. */
  getNumberAt(time) {
    const value = this.getValue(this.findIndex(time));
    if (typeof value !== "bigint") return value;
    return Number(this.signed ? BigInt.asIntN(this.width, value) : value);
  }

  /** Format an entry: bits in `radix`, and a real to `digits` digits or else at full precision. */
  formatValue(index, digits) {
    const value = this.getValue(index) ?? "";
    if (typeof value === "number")
      return digits ? formatRounded(value, digits) : formatExact(value);
    return this.width && value !== "" ? formatBits(value, this.width, this.radix) : value;
  }

  /** Format the value at `time`. An event is 1 at the instant at which it triggers, or else 0. */
  formatValueAt(time, digits) {
    const index = this.findIndex(time);
    const isIdle = this.isEvent && this.times[index] !== time && !Number.isNaN(this.values[index]);
    return isIdle ? "0" : this.formatValue(index, digits);
  }

  /** Return the minimum and maximum of the entries that hold in the visible range of `view`. */
  computeVisibleExtent({ viewStart, viewLength }) {
    const start = Math.max(0, this.findIndex(viewStart));
    const lastIndex = this.findIndex(viewStart + viewLength);
    const isLastVisible = this.times[lastIndex] !== viewStart + viewLength;
    return this.computeExtent(start, isLastVisible ? lastIndex + 1 : lastIndex);
  }

  /** Return the minimum and maximum of the entries with indices in [`start`, `stop`). */
  computeExtent(start = 0, stop = this.values.length) {
    const startBlock = Math.ceil(start / EXTENT_BLOCK_SIZE);
    const stopBlock = Math.floor(stop / EXTENT_BLOCK_SIZE);
    if (startBlock >= stopBlock) return computeExtent(this.values, start, stop);
    this.blockExtents ??= computeBlockExtents(this.values);
    return computeExtent([
      ...computeExtent(this.values, start, startBlock * EXTENT_BLOCK_SIZE),
      ...computeExtent(this.blockExtents, 2 * startBlock, 2 * stopBlock),
      ...computeExtent(this.values, stopBlock * EXTENT_BLOCK_SIZE, stop),
    ]);
  }
}

/** Concatenate one track's slices from all `intervals`. Each gap starts with a NaN entry. */
function concatenateSlices(intervals, trackIndex, stopTime, isEvent) {
  const slices = intervals.map((interval) => interval.slices[trackIndex]);
  const capacity = slices.reduce((total, [times]) => total + times.length + 1, 0);
  const [times, values] = [new Float64Array(capacity), new Float64Array(capacity)];
  const labelIndices = new Map();
  const internLabel = (label) => {
    if (!labelIndices.has(label)) labelIndices.set(label, labelIndices.size);
    return labelIndices.get(label);
  };
  let length = 0;
  slices.forEach(([sliceTimes, sliceValues, sliceLabels], index) => {
    const remapLabel = (value) => (value % 1 ? internLabel(sliceLabels[value - 0.5]) + 0.5 : value);
    const remapped = sliceLabels.length ? sliceValues.map(remapLabel) : sliceValues;
    // A slice starts with the current value, which may repeat the end of the previous slice.
    const isRepeated = !isEvent && length > 0 && Object.is(remapped[0], values[length - 1]);
    const skipCount = isRepeated ? 1 : 0;
    times.set(sliceTimes.subarray(skipCount), length);
    values.set(remapped.subarray(skipCount), length);
    length += remapped.length - skipCount;
    if (intervals[index].stop < (intervals[index + 1]?.start ?? stopTime)) {
      times[length] = intervals[index].stop;
      values[length++] = NaN;
    }
  });
  return {
    times: times.subarray(0, length),
    values: values.subarray(0, length),
    labels: [...labelIndices.keys()],
  };
}
