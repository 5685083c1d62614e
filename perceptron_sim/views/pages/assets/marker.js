// The user's marker, from which the viewer measures the time and the cycles to the cursor.

function bindMarker(timeline, signal) {
  const setMarker = (time) => {
    timeline.userMarkerTime = time;
    timeline.notifyListeners();
  };
  bindKeys({ b: ({ shiftKey }) => setMarker(shiftKey ? null : timeline.cursor) }, signal);
  $("set-marker").onclick = () => setMarker(timeline.cursor);
  $("clear-marker").onclick = () => setMarker(null);
  timeline.subscribe(() => {
    $("marker").hidden = timeline.userMarkerTime === null;
    if (!$("marker").hidden) setText($("marker-readout"), formatMarkerReadout(timeline));
  });
}

/** Return the marker's time, and the signed distance from it to the cursor. */
function formatMarkerReadout(timeline) {
  const { cursor, userMarkerTime, timescale } = timeline;
  const location = `marker ${formatExactTime(userMarkerTime, timescale)}`;
  if (timeline.isCursorHidden) return location;
  // Times are whole steps unless typed, so rounding removes only the error of the subtraction.
  const duration = formatExactTime(+(cursor - userMarkerTime).toFixed(6), timescale);
  if (timeline.unit !== "cycle") return `${location} · Δ ${duration}`;
  const cycleCount = +(timeline.toPosition() - timeline.toPosition(userMarkerTime)).toFixed(3);
  return `${location} · Δ ${duration} · ${formatCount(cycleCount, "cycle")}`;
}
