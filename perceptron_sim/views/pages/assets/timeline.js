// The state that all panels of a page share.

/** Evaluate the piecewise-linear function through the points (`xs`, `ys`) at `x`. */
function interpolateLinear(xs, ys, x) {
  const index = clamp(bisectRight(xs, x) - 1, 0, xs.length - 2);
  // Divide first: the slope is then a whole clock period, and no product exceeds 2^53.
  const slope = (ys[index + 1] - ys[index]) / (xs[index + 1] - xs[index]);
  return ys[index] + (x - xs[index]) * slope;
}

/**
 * The tracks, the cursor and the visible range. Panels subscribe to changes of this state.
 *
 * All fields are in simulation time. A position is a time converted to the axis `unit`, which is
 * the cycle if there is a clock.
 */
class Timeline {
  listeners = [];
  markerTime = null; // a report's first divergence
  userMarkerTime = null; // the origin of the viewer's time measurement
  isCursorHidden = false;

  /** Decode the output of build_waveform_data in waveform_page.py. */
  static async fromData({ chunks, span: [start, stop], unit, timescale }) {
    const [{ axis, tracks }, ...intervals] = await Array.fromAsync(unpackChunks(chunks));
    intervals.sort((left, right) => left.start - right.start);
    return Object.assign(new Timeline(), {
      start,
      stop,
      unit,
      timescale,
      axis,
      cursor: start,
      viewStart: start,
      viewLength: stop - start,
      tracks: tracks.map(
        (declaration, index) =>
          new Track(declaration, concatenateSlices(intervals, index, stop, declaration.isEvent)),
      ),
      gaps: intervals
        .map((interval, index) => [interval.stop, intervals[index + 1]?.start ?? stop])
        .filter(([gapStart, gapStop]) => gapStart < gapStop),
    });
  }

  get lastPosition() {
    return Math.ceil(this.toPosition(this.stop)) - 1;
  }

  /** The time at which panels read tracks. No track has a value while the cursor is hidden. */
  get readTime() {
    return this.isCursorHidden ? -Infinity : this.cursor;
  }

  /** Whether the selected point of the run is not on the page. */
  get isCursorOmitted() {
    return this.isCursorHidden || this.findGap() !== undefined;
  }

  subscribe(listener) {
    this.listeners.push(listener);
  }

  notifyListeners() {
    for (const listener of this.listeners) listener();
  }

  /** Convert `time` to a position. The start of a cycle gives exactly that cycle's number. */
  toPosition(time = this.cursor) {
    const position = interpolateLinear(this.axis.times, this.axis.positions, time);
    return this.toTime(Math.round(position)) === time ? Math.round(position) : position;
  }

  /** Convert `position` to a time. A result within rounding error of an integer is that integer. */
  toTime(position) {
    const time = interpolateLinear(this.axis.positions, this.axis.times, position);
    const isInteger = Math.abs(time - Math.round(time)) <= 4 * Number.EPSILON * time;
    return isInteger ? Math.round(time) : time;
  }

  /** Return the start time of the cycle that is `offset` cycles after the one containing `time`. */
  getCycleStart(time, offset = 0) {
    return this.toTime(Math.floor(this.toPosition(time)) + offset);
  }

  /** Return the omitted interval that contains `time`, or undefined. */
  findGap(time = this.cursor) {
    return this.gaps.find(([start, stop]) => start <= time && time < stop);
  }

  /** Move the cursor to `time`, and scroll it into view. */
  seek(time) {
    this.isCursorHidden = false;
    this.cursor = Math.max(this.start, time < this.stop ? time : this.toTime(this.lastPosition));
    const { cursor, viewStart, viewLength } = this;
    const isVisible = viewStart <= cursor && cursor < viewStart + 0.98 * viewLength;
    this.setView(isVisible ? viewStart : cursor - viewLength / 4, viewLength);
  }

  /** Select no time until the next seek, so that no panel shows a stale value. */
  hideCursor() {
    this.isCursorHidden = true;
    this.notifyListeners();
  }

  stepCycles(count) {
    const round = count > 0 ? Math.floor : Math.ceil;
    this.seek(this.toTime(round(this.toPosition()) + count));
  }

  setView(start, length) {
    this.viewLength = Math.min(this.stop - this.start, Math.max(length, 1, this.stop * 1e-13));
    this.viewStart = clamp(start, this.start, this.stop - this.viewLength);
    this.notifyListeners();
  }

  /** Zoom in by `factor`, keeping `anchorTime` at the same screen position. */
  zoomView(
    factor,
    anchorTime = clamp(this.cursor, this.viewStart, this.viewStart + this.viewLength),
  ) {
    const length = clamp(this.viewLength / factor, 1, this.stop - this.start);
    this.setView(anchorTime - ((anchorTime - this.viewStart) * length) / this.viewLength, length);
  }

  /** Scroll by `fraction` of the visible range. */
  panView(fraction) {
    this.setView(this.viewStart + fraction * this.viewLength, this.viewLength);
  }
}
