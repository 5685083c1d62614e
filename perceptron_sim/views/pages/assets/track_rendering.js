// Canvas rendering of tracks and the ruler. Nothing is downsampled: changes that are too dense to
// resolve are drawn as a band or, in an analog plot, as their minimum and maximum.

const WEAK_LEVELS = new Map(Object.entries({ l: 0n, h: 1n })); // VHDL's std_logic

/** Map the visible time range onto `width` pixels. */
function createViewport({ viewStart, viewLength, stop }, width) {
  const toX = (time) => clamp(((time - viewStart) / viewLength) * width, -10, width + 10);
  return { viewStart, viewLength, stop, width, toX };
}

/**
 * Yield the visible entries of `track` as segments with indices in [`startIndex`, `stopIndex`).
 *
 * A segment is dense if it has several entries, or is narrower than `minWidth` pixels.
 */
function* iterateSegments(track, { viewStart, viewLength, stop, width, toX }, minWidth) {
  const { times } = track;
  const minDuration = (minWidth * viewLength) / width;
  let startIndex = Math.max(0, track.findIndex(viewStart));
  while (times[startIndex] < viewStart + viewLength) {
    const stopIndex = Math.max(startIndex + 1, track.findIndex(times[startIndex] + minDuration));
    const [left, right] = [toX(times[startIndex]), toX(times[stopIndex] ?? stop)];
    const isDense = stopIndex > startIndex + 1 || right - left < minWidth;
    yield { startIndex, stopIndex, left, right, isDense };
    startIndex = stopIndex;
  }
}

function mergeDenseSegments(segments) {
  const merged = [];
  for (const segment of segments) {
    if (segment.isDense && merged.at(-1)?.isDense) merged.at(-1).right = segment.right;
    else merged.push(segment);
  }
  return merged;
}

/** Return the SVG path data of a step plot of `track`. `toY` maps a value to its y coordinate. */
function buildPlotPath(track, viewport, toY) {
  let path = "";
  let isConnected = false;
  for (const { startIndex, stopIndex, left, right } of iterateSegments(track, viewport, 1)) {
    const [low, high] = track.computeExtent(startIndex, stopIndex);
    const lastValue = track.values[stopIndex - 1];
    if (low <= high) path += `${isConnected ? "V" : `M${left} `}${toY(low)}V${toY(high)}`;
    isConnected = Number.isFinite(lastValue);
    if (isConnected) path += `V${toY(lastValue)}H${right}`;
  }
  return path;
}

/** Clear `canvas`, draw the grid, gaps and marker, and return a surface for the draw functions. */
function prepareSurface(canvas, [width, height], timeline, theme) {
  const [pixelWidth, pixelHeight] = [width, height].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) {
    Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  Object.assign(context, { font: `11px ${theme.mono}`, textBaseline: "middle", lineWidth: 1 });
  const viewport = createViewport(timeline, width);
  const { viewStart, viewLength, toX } = viewport;
  const fillRect = (color, alpha, left, right, top = 0, bottom = height) => {
    Object.assign(context, { fillStyle: color, globalAlpha: alpha });
    context.fillRect(left, top, right - left, bottom - top);
    context.globalAlpha = 1;
  };
  const drawVerticalLine = (color, time, lineWidth) =>
    fillRect(color, 1, toX(time), toX(time) + lineWidth);

  const bounds = [viewStart, viewStart + viewLength].map((time) => timeline.toPosition(time));
  const gridPositions = computeTicks(...bounds, width / 90, 1);
  for (const position of gridPositions)
    drawVerticalLine(theme.border, timeline.toTime(position), 1);
  for (const [start, stop] of timeline.gaps) fillRect(theme.card, 1, toX(start), toX(stop));
  if (timeline.markerTime !== null) drawVerticalLine(theme.marker, timeline.markerTime, 2);
  return { context, viewport, height, gridPositions, fillRect, theme };
}

/** Draw a row of time labels and, if there is a clock, a row of cycle numbers below it. */
function drawRuler({ context, viewport, height, gridPositions, fillRect, theme }, timeline) {
  const { viewStart, viewLength, width, toX } = viewport;
  const [factor, unit] = timeline.timescale;
  const drawLabels = (labels, y) => {
    let previousRight = -1;
    for (const [time, text] of labels) {
      const [left, right] = [toX(time), toX(time) + context.measureText(text).width + 8];
      if (left < previousRight || right > width + 4) continue;
      fillRect(theme.muted, 1, left, left + 1, y - 5, y + 5);
      context.fillText(text, left + 4, y);
      previousRight = right;
    }
  };
  const times = computeTicks(viewStart * factor, (viewStart + viewLength) * factor, width / 110);
  const timeLabels = times.map((time) => [
    time / factor,
    formatTime(time, unit, times[1] - times[0]),
  ]);
  drawLabels(timeLabels, height / 4);
  if (timeline.unit !== "cycle") return;
  const cycleLabels = gridPositions.map((cycle) => [timeline.toTime(cycle), formatGrouped(cycle)]);
  drawLabels(cycleLabels, (3 * height) / 4);
}

function drawTrack(surface, track) {
  if (track.isAnalog) drawAnalogTrack(surface, track);
  else if (track.isEvent) drawEventTrack(surface, track);
  else if (track.width === 1) drawBitTrack(surface, track);
  else drawBusTrack(surface, track);
}

/** The band is at least one pixel wide, so that the shortest pulse stays visible. */
function drawDenseBand({ fillRect, height }, color, segment) {
  const left = Math.floor(segment.left);
  fillRect(color, 0.5, left, Math.max(left + 1, Math.floor(segment.right)), 4, height - 4);
}

function drawBitTrack(surface, track) {
  const { viewport, height, fillRect, theme } = surface;
  const [top, middle, bottom] = [5, height / 2, height - 5];
  for (const segment of mergeDenseSegments(iterateSegments(track, viewport, 2))) {
    const { startIndex, left, right } = segment;
    const rawValue = track.getValue(startIndex);
    const value = WEAK_LEVELS.get(rawValue) ?? rawValue;
    if (segment.isDense) drawDenseBand(surface, theme.level, segment);
    else if (value === "z") fillRect(theme.float, 1, left, right, middle - 1, middle + 1);
    else if (typeof value === "string") fillRect(theme.error, 0.5, left, right, top, bottom);
    else if (value !== null) {
      const levelY = value ? top : bottom - 1.5;
      if (value) fillRect(theme.level, 0.14, left, right, top, bottom);
      fillRect(theme.level, 1, left, right, levelY, levelY + 1.5);
      const hasEdge = track.getValue(startIndex - 1) !== null;
      if (hasEdge) fillRect(theme.level, 1, left - 0.5, left + 1, top, bottom);
    }
  }
}

/** Draw each trigger of an event as a pulse of no duration, with an arrowhead. */
function drawEventTrack({ context, viewport, height, fillRect, theme }, track) {
  const [top, bottom] = [5, height - 5];
  fillRect(theme.level, 1, 0, viewport.width, bottom - 1.5, bottom);
  for (const { startIndex, stopIndex, left } of iterateSegments(track, viewport, 1)) {
    const hasTrigger = track.values.subarray(startIndex, stopIndex).includes(1);
    if (!hasTrigger) continue;
    fillRect(theme.level, 1, left - 0.75, left + 0.75, top, bottom);
    context.fill(new Path2D(`M${left} ${top - 2}l3.5 7h-7z`));
  }
}

/** Format an entry in at most `maxLength` characters: a real rounded, anything else truncated. */
function formatSegmentLabel(track, index, maxLength) {
  if (typeof track.getValue(index) !== "number") {
    return truncateValue(track.formatValue(index), maxLength);
  }
  const labels = [6, 3, 1].map((digits) => track.formatValue(index, digits));
  return labels.find((text) => text.length <= maxLength) ?? formatEllipsis(labels[0], maxLength);
}

function drawBusTrack(surface, track) {
  const { context, viewport, height, theme } = surface;
  const characterWidth = context.measureText("0").width;
  const [top, middle, bottom] = [3.5, height / 2, height - 3.5];
  for (const segment of mergeDenseSegments(iterateSegments(track, viewport, 3))) {
    const { startIndex, left, right } = segment;
    const value = track.getValue(startIndex);
    if (segment.isDense) drawDenseBand(surface, theme.circuit, segment);
    if (segment.isDense || value === null) continue;
    const bevel = Math.min(3, (right - left) / 2);
    context.strokeStyle = track.width && typeof value === "string" ? theme.error : theme.circuit;
    context.beginPath();
    for (const y of [top, bottom]) {
      context.moveTo(left, middle);
      context.lineTo(left + bevel, y);
      context.lineTo(right - bevel, y);
      context.lineTo(right, middle);
    }
    context.stroke();
    const [visibleLeft, visibleRight] = [Math.max(0, left), Math.min(viewport.width, right)];
    const visibleWidth = visibleRight - visibleLeft;
    const maxLength = Math.floor((visibleWidth - 4) / characterWidth);
    if (maxLength < 1) continue;
    const label = formatSegmentLabel(track, startIndex, maxLength);
    Object.assign(context, { fillStyle: theme.text, textAlign: "center" });
    context.fillText(label, (visibleLeft + visibleRight) / 2, middle + 0.5, visibleWidth - 4);
  }
}

function drawAnalogTrack({ context, viewport, height, fillRect, theme }, track) {
  const firstIndex = track.findIndex(viewport.viewStart);
  const lastIndex = track.findIndex(viewport.viewStart + viewport.viewLength);
  const [low, high] = ensureNonEmptyExtent(track.computeVisibleExtent(viewport));
  const toY = (value) => Math.round(height - 6 - ((value - low) / (high - low)) * (height - 12));
  if (low < 0 && high > 0) fillRect(theme.muted, 0.4, 0, viewport.width, toY(0), toY(0) + 1);
  const lineWidth = lastIndex - firstIndex > viewport.width / 4 ? 1 : 1.5;
  Object.assign(context, { strokeStyle: theme.circuit, lineWidth, lineJoin: "bevel" });
  context.stroke(new Path2D(buildPlotPath(track, viewport, toY)));
}
