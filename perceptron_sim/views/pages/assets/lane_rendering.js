// Scheduling of lane redraws, and the cursor and marker overlays.

const MAX_EAGER_LANES = 64; // with more lanes, only those on the screen are updated
const OFFSCREEN_REDRAW_DELAY_MS = 500;

/** Return the custom properties with which viewer.css positions the cursor and the marker. */
function buildCursorStyle(timeline) {
  const { toX } = createViewport(timeline, 100);
  const { cursor, isCursorHidden } = timeline;
  const times = [cursor, timeline.getCycleStart(cursor), timeline.getCycleStart(cursor, 1)];
  const [x, left, right] = times.map((time) => toX(isCursorHidden ? -Infinity : time));
  const markerX = toX(timeline.userMarkerTime ?? -Infinity);
  return `--cursor: ${x}%; --cycle-left: ${left}%; --cycle-right: ${right}%; --user-marker: ${markerX}%`;
}

/** Redraw the ruler and the lanes whenever the timeline or the window changes. */
function bindLaneRendering(lanes, timeline, signal) {
  const isEager = lanes.length <= MAX_EAGER_LANES;
  const visibleLanes = new Set();
  const ruler = { canvas: $("ruler") };
  const drawLanes = (targetLanes = visibleLanes) => {
    for (const lane of isEager ? lanes : targetLanes) updateLaneValue(lane, timeline.readTime);
    const [theme, cursorStyle] = [readTheme(), buildCursorStyle(timeline)];
    // Measure all canvases before changing any, so that the browser computes the layout once.
    const measureLane = (lane) => [lane, [lane.canvas.clientWidth, lane.canvas.clientHeight]];
    for (const [lane, size] of [ruler, ...targetLanes].map(measureLane)) {
      lane.canvas.parentElement.style.cssText = cursorStyle;
      // The cursor is a CSS overlay, so moving it needs no redraw.
      const view = [timeline.viewStart, timeline.viewLength, size, devicePixelRatio];
      const renderKey = String([view, theme.text, lane.track?.radix]);
      if (renderKey === lane.renderKey) continue;
      lane.renderKey = renderKey;
      const surface = prepareSurface(lane.canvas, size, timeline, theme);
      if (lane.track) drawTrack(surface, lane.track);
      else drawRuler(surface, timeline);
      if (lane.track?.isAnalog) updateLaneScale(lane, timeline);
    }
  };
  const laneByRow = new Map(lanes.map((lane) => [lane.row, lane]));
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) visibleLanes.add(laneByRow.get(target));
        else visibleLanes.delete(laneByRow.get(target));
      }
      const changedLanes = entries.map(({ target }) => laneByRow.get(target));
      drawLanes(changedLanes.filter((lane) => visibleLanes.has(lane)));
    },
    { rootMargin: "100px" },
  );
  for (const { row } of lanes) observer.observe(row);
  signal.addEventListener("abort", () => observer.disconnect());
  addEventListener("beforeprint", () => drawLanes(lanes), { signal });
  // A full-page screenshot includes off-screen lanes, so those get a debounced redraw.
  let timer = null;
  const refreshLanes = () => {
    drawLanes();
    clearTimeout(timer);
    if (!isEager) return;
    timer = setTimeout(() => signal.aborted || drawLanes(lanes), OFFSCREEN_REDRAW_DELAY_MS);
  };
  timeline.subscribe(refreshLanes);
  drawResponsively(refreshLanes, signal);
}
