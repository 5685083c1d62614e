// A lane is the viewer's row for one track: label, value at the cursor, radix button and canvas.

const RADIX_LABELS = { signed: "±dec", unsigned: "dec", hex: "hex", binary: "bin" };
const MAX_VALUE_LENGTH = 16; // characters in a lane; the selected signal is also shown untruncated

/** Return the bit range and the width of a bus, or the type of a track that is not bits. */
function formatTrackType({ width, bitRange, labels, isAnalog, isEvent }) {
  if (isEvent) return "event";
  if (!width) return isAnalog || !labels.length ? "real" : "";
  if (width === 1) return bitRange;
  return `${bitRange || `[${width - 1}:0]`} ${formatCount(width, "bit")}`;
}

function createLane(track, timeline) {
  const nameText = createHtml("span", { class: "name" }, track.name);
  const typeText = createHtml("span", { class: "type" }, formatTrackType(track));
  const labelButton = createHtml("button", { class: "label" }, nameText, " ", typeText);
  // Browsers redirect a tap to the nearest control. If the value were not a button, a tap on it
  // could select the lane above.
  const valueButton = createHtml("button", { class: "value", tabindex: -1 });
  const radixButton = createHtml(track.width > 1 ? "button" : "span", { class: "radix" });
  const canvas = createHtml("canvas");
  const plot = createHtml("div", { class: "plot" }, canvas);
  const attributes = { class: track.isAnalog ? "lane analog" : "lane", "data-path": track.path };
  const row = createHtml("div", attributes, labelButton, valueButton, radixButton, plot);
  const scaleLabels = track.isAnalog ? [createHtml("span"), createHtml("span")] : [];
  if (track.isAnalog) row.append(createHtml("div", { class: "scale" }, ...scaleLabels));
  radixButton.onclick = () => {
    const nextRadix = RADIXES[(RADIXES.indexOf(track.radix) + 1) % RADIXES.length];
    if (track.width > 1) track.radixOverride = nextRadix;
    timeline.notifyListeners();
  };
  return { track, row, labelButton, nameText, valueButton, radixButton, canvas, scaleLabels };
}

/** Show the lane's value at `time`, and its radix. */
function updateLaneValue({ track, valueButton, radixButton }, time) {
  setText(valueButton, truncateValue(track.formatValueAt(time, 6), MAX_VALUE_LENGTH));
  if (track.width > 1) {
    setText(radixButton, RADIX_LABELS[track.radix]);
    radixButton.title = `${track.name} is shown as ${track.radix}. Press to change.`;
    radixButton.ariaLabel = radixButton.title;
  }
}

/** Label the top and the bottom of an analog lane. A constant is drawn at the bottom. */
function updateLaneScale({ track, scaleLabels: [highLabel, lowLabel] }, timeline) {
  const [low, high] = track.computeVisibleExtent(timeline);
  const isResolved = low >= high || +low.toPrecision(4) !== +high.toPrecision(4);
  const formatBound = (value) => (isResolved ? formatRounded(value, 4) : formatExact(value));
  setText(highLabel, low < high ? formatBound(high) : "");
  setText(lowLabel, low <= high ? formatBound(low) : "");
}
