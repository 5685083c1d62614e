// Moving the cursor and the view, by keyboard, pointer and typed position.

const DRAG_THRESHOLD_PIXELS = 4;
const SNAP_DISTANCE_PIXELS = 6;

const getTimeAtOffset = (timeline, offsetX) =>
  timeline.viewStart + (offsetX / $("ruler").clientWidth) * timeline.viewLength;

/**
 * Return the cursor time for a pointer at `offsetX`.
 *
 * It snaps to the nearest change of `track`, if there is a track, or else to the nearest cycle
 * boundary. If neither is within SNAP_DISTANCE_PIXELS, it is the nearest whole time step.
 */
function snapPointerTime(timeline, offsetX, track) {
  const time = getTimeAtOffset(timeline, offsetX);
  const maxDistance = getTimeAtOffset(timeline, SNAP_DISTANCE_PIXELS) - timeline.viewStart;
  const getDistance = (candidate) => Math.abs(candidate - time);
  const findNearest = (candidates) =>
    candidates
      .filter((candidate) => getDistance(candidate) <= maxDistance)
      .sort((left, right) => getDistance(left) - getDistance(right))[0];
  const changeTimes = [0, 1].map((offset) => track?.times[track.findIndex(time) + offset]);
  const cycleStarts = [0, 1].map((offset) => timeline.getCycleStart(time, offset));
  const boundaries = timeline.unit === "cycle" ? cycleStarts : [];
  return findNearest(changeTimes) ?? findNearest(boundaries) ?? Math.round(time);
}

/** A drag on a lane's canvas pans the view, and a click moves the cursor. */
function bindLanePointer({ canvas, track }, timeline) {
  let drag = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, viewStart: timeline.viewStart, hasMoved: false };
  };
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    const deltaX = drag.x - event.clientX;
    drag.hasMoved ||= Math.abs(deltaX) > DRAG_THRESHOLD_PIXELS;
    const deltaTime = (deltaX / canvas.clientWidth) * timeline.viewLength;
    if (drag.hasMoved) timeline.setView(drag.viewStart + deltaTime, timeline.viewLength);
  };
  canvas.onclick = (event) => {
    if (!drag.hasMoved) timeline.seek(snapPointerTime(timeline, event.offsetX, track));
  };
}

/** Connect the cycle and time inputs to the cursor, in both directions. */
function bindCursorInputs(timeline) {
  const { timescale } = timeline;
  const [factor, unit] = timescale;
  $("cycle-label").hidden = timeline.unit !== "cycle";
  // The inputs fit the longest value of the run, with its decimal point and its unit or fraction.
  const countDigits = (value) => String(Math.ceil(value)).length;
  $("cycle").style.setProperty("--length", countDigits(timeline.lastPosition) + 6);
  $("time").style.setProperty("--length", countDigits(timeline.stop * factor) + unit.length + 2);
  const example = TIME_UNITS.includes(unit) ? "2us or 1.5 ms" : "2000";
  $("time").title = `A time such as ${example}. A number without a unit is in ${unit}.`;

  bindNumberInput($("cycle"), (cycle) => timeline.seek(timeline.toTime(cycle)));
  $("time").onchange = () => {
    const text = $("time").value.trim();
    const time = parseTime(text, timescale);
    if (time !== null) return timeline.seek(time);
    timeline.notifyListeners();
    if (text) showViewerStatus(`Cannot read “${text}” as a time. Write one such as ${example}.`);
  };
  timeline.subscribe(() => {
    const { cursor, isCursorHidden } = timeline;
    $("cycle").value = isCursorHidden ? "" : Math.floor(timeline.toPosition() * 1000 + 1e-6) / 1000;
    $("time").value = isCursorHidden ? "" : formatExactTime(cursor, timescale);
  });
}

function bindNavigation(timeline, signal) {
  const zoomToFit = () => timeline.zoomView(0);
  const zoomIn = () => timeline.zoomView(2);
  const zoomOut = () => timeline.zoomView(0.5);
  const actions = {
    ArrowLeft: (event) => timeline.stepCycles(event.shiftKey ? -10 : -1),
    ArrowRight: (event) => timeline.stepCycles(event.shiftKey ? 10 : 1),
    Home: () => timeline.seek(timeline.start),
    End: () => timeline.seek(timeline.stop),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    0: zoomToFit,
    "[": () => timeline.panView(-0.5),
    "]": () => timeline.panView(0.5),
  };
  bindKeys(actions, signal);
  $("zoom-in").onclick = zoomIn;
  $("zoom-out").onclick = zoomOut;
  $("zoom-fit").onclick = zoomToFit;
  bindScrubbing($("ruler"), (offsetX) => timeline.seek(snapPointerTime(timeline, offsetX)));

  $("viewer").onwheel = (event) => {
    const isHorizontal = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!event.target.matches("canvas") || !(event.ctrlKey || isHorizontal)) return;
    event.preventDefault();
    if (event.ctrlKey) {
      timeline.zoomView(1.005 ** -event.deltaY, getTimeAtOffset(timeline, event.offsetX));
    } else {
      timeline.panView((event.deltaX || event.deltaY) / event.target.clientWidth);
    }
  };
}
