// The selected signal's untruncated value, and the jumps to its changes and to a searched value.

/** Return the index of the entry of `track` that is adjacent to `time` in `direction`, -1 or 1. */
function findAdjacentIndex(track, time, direction) {
  const index = track.findIndex(time);
  return direction > 0 || track.times[index] === time ? index + direction : index;
}

function bindSelectedValue(laneList, timeline) {
  timeline.subscribe(() => {
    const { track } = laneList.selectedLane;
    const placeholder = timeline.isCursorOmitted ? "is omitted from the page here" : "has no value";
    const text = timeline.isCursorOmitted ? "" : track.formatValueAt(timeline.cursor);
    // Only binary shows which bits are unknown.
    const value = track.getValue(track.findIndex(timeline.readTime));
    const bits = track.width > 1 && typeof value === "string" && formatUnknownBits(value, "binary");
    const suffix = bits && bits !== text ? ` (${bits})` : "";
    setText($("selected-signal"), `${track.path} ${text ? `= ${text}${suffix}` : placeholder}`);
  });
}

function bindChangeNavigation(laneList, timeline, signal) {
  const findChangeTime = (direction) => {
    const { track } = laneList.selectedLane;
    return track.times[findAdjacentIndex(track, timeline.cursor, direction)];
  };
  for (const [key, id, direction] of [
    ["p", "previous-change", -1],
    ["n", "next-change", 1],
  ]) {
    const seekChange = () => {
      const time = findChangeTime(direction);
      if (time !== undefined) timeline.seek(time);
    };
    bindKeys({ [key]: seekChange }, signal);
    $(id).onclick = seekChange;
    timeline.subscribe(() => ($(id).ariaDisabled = findChangeTime(direction) === undefined));
  }
}

function bindValueSearch(laneList, timeline, signal) {
  const focusInput = () => {
    $("search").focus();
    $("search").select();
  };
  const seekMatch = (direction) => {
    const { track } = laneList.selectedLane;
    const text = $("search").value.trim();
    if (!text) return focusInput();
    const { query, error } = parseValueQuery(text, track);
    if (error) return showViewerStatus(error);
    const startIndex = findAdjacentIndex(track, timeline.cursor, direction);
    const index = findMatchingIndex(track, query, startIndex, direction);
    if (index >= 0) return timeline.seek(track.times[index]);
    const side = direction > 0 ? "after" : "before";
    const caveat = timeline.gaps.length ? ", in the intervals on this page" : "";
    showViewerStatus(`No change of ${track.name} to ${text} ${side} the cursor${caveat}.`);
  };
  const handleSearchKey = ({ shiftKey }) => seekMatch(shiftKey ? -1 : 1);
  bindKeys({ "/": focusInput, f: handleSearchKey }, signal);
  $("search").onkeydown = (event) => {
    if (event.key === "Enter") handleSearchKey(event);
  };
  $("previous-match").onclick = () => seekMatch(-1);
  $("next-match").onclick = () => seekMatch(1);
}
