// Entry point of the page that `view -o` writes.

$("title").textContent = document.title;
showNotes(pageData.notes);
const timeline = await Timeline.fromData(pageData);
const positionRange = [timeline.toPosition(timeline.start), timeline.lastPosition];
$("summary").textContent =
  `${formatCount(timeline.tracks.length, "signal")}, ` +
  `${timeline.unit === "cycle" ? "cycles" : timeline.unit} ` +
  positionRange.map(formatGrouped).join(" to ");
showViewer(timeline, new AbortController().signal);
