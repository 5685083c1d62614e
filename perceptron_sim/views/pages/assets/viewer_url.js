// The viewer's state in the URL fragment. Signals are stored by path, so a link remains valid for
// the page of a later simulation.

const INITIAL_CYCLE_WIDTH = 56; // pixels, enough for a value in each cycle

/** Restore the state from the URL, now and whenever the URL changes, and store each later change. */
function bindUrlState(laneList, timeline, applyFilter, signal) {
  const restoreState = () => {
    // Each step below notifies the listener that overwrites urlState, so read everything first.
    const parameters = new URLSearchParams(urlState.parameters);
    restoreTimeline(timeline);
    restoreLanes(laneList, parameters, applyFilter);
  };
  const storeState = () => urlState.setValues(serializeViewer(laneList, timeline));
  restoreState();
  urlState.subscribe(restoreState, signal);
  timeline.subscribe(storeState);
  $("search").oninput = storeState;
}

function serializeViewer({ lanes, pinnedLanes, reorderedLanes, selectedLane }, timeline) {
  const getKeys = (subset) => subset.map(({ key }) => key);
  const listKeysWithRadix = (radix) =>
    getKeys(lanes.filter(({ track }) => track.radixOverride === radix));
  return {
    cursor: timeline.cursor,
    left: timeline.viewStart,
    length: timeline.viewLength,
    marker: timeline.userMarkerTime,
    signal: selectedLane.key,
    filter: $("filter").value,
    find: $("search").value,
    pin: getKeys(pinnedLanes),
    order: getKeys(reorderedLanes),
    ...Object.fromEntries(RADIXES.map((radix) => [radix, listKeysWithRadix(radix)])),
  };
}

function restoreTimeline(timeline) {
  const { start, stop } = timeline;
  // A notebook's iframe has zero width until it is first scrolled into view.
  const cycleCount = Math.ceil(($("ruler").clientWidth || screen.width / 2) / INITIAL_CYCLE_WIDTH);
  const canShowAll =
    timeline.unit !== "cycle" || timeline.getCycleStart(start, 2 * cycleCount) >= stop;
  const defaultLength = (canShowAll ? stop : timeline.getCycleStart(start, cycleCount)) - start;
  timeline.viewStart = urlState.getNumber("left", start);
  timeline.viewLength = urlState.getNumber("length", defaultLength);
  timeline.userMarkerTime = urlState.getNumber("marker", null);
  timeline.seek(urlState.getNumber("cursor", start));
}

/** Restore the lanes from `parameters`. Keys of signals that the page lacks are ignored. */
function restoreLanes(laneList, parameters, applyFilter) {
  const readLanes = (name) =>
    parameters.getAll(name).flatMap((key) => laneList.laneByKey.get(key) ?? []);
  $("filter").value = parameters.get("filter") ?? "";
  $("search").value = parameters.get("find") ?? "";
  for (const { track } of laneList.lanes) track.radixOverride = null;
  applyFilter();
  for (const radix of RADIXES) {
    for (const { track } of readLanes(radix)) track.radixOverride = radix;
  }
  laneList.selectLane(readLanes("signal")[0] ?? laneList.lanes[0]);
  laneList.setArrangement(readLanes("pin"), readLanes("order"));
}
