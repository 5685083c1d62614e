// Assembly of the waveform viewer.

/** Show `timeline` until `signal` aborts. */
function showViewer(timeline, signal) {
  const laneList = new LaneList(timeline);
  for (const lane of laneList.lanes) bindLanePointer(lane, timeline);
  bindLaneControls(laneList, timeline, signal);
  bindSelectedValue(laneList, timeline);
  bindChangeNavigation(laneList, timeline, signal);
  bindValueSearch(laneList, timeline, signal);
  bindCursorInputs(timeline);
  bindNavigation(timeline, signal);
  bindMarker(timeline, signal);
  bindLaneRendering(laneList.lanes, timeline, signal);
  timeline.subscribe(() => showViewerStatus(""));
  bindUrlState(laneList, timeline, bindFilter(laneList, timeline), signal);
}

/** Show why an input had no effect. The next change of the timeline clears `message`. */
function showViewerStatus(message) {
  setText($("viewer-status"), message);
}
