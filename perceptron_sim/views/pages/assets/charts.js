// Charts that compare the circuit with the float reference: weights by cycle, statistics by epoch.

const CHART_MARGIN = { left: 44, right: 6, top: 6, bottom: 18 };
const SERIES_NAMES = ["circuit", "float"];
const STATISTIC_TITLES = {
  mistakes: "mistakes",
  updates: "updates",
  criterion: "perceptron criterion",
};

const createTickLabel = (x, y, anchor, text) =>
  createSvg("text", { x, y, "text-anchor": anchor }, text);

function showCharts(run, signal) {
  const { timeline, epochTimeline } = run;
  const neurons = listChartedNeurons(run);
  $("chart-class").replaceChildren(...neurons.map(({ title }) => createHtml("option", {}, title)));
  $("chart-class").hidden = neurons.length === 1;

  // An epoch's statistics are available even if its cycles are not. The cursor is then hidden, so
  // that the other panels do not show the values of a different epoch.
  const seekEpoch = (position) => {
    const epoch = clamp(Math.floor(position), epochTimeline.start, epochTimeline.stop - 1);
    const startTime = run.epochStartTimes[run.epochNumbers.indexOf(epoch)];
    epochTimeline.cursor = epoch;
    if (startTime === undefined) timeline.hideCursor();
    else timeline.seek(startTime);
  };
  let cursorUpdaters = [];
  const updateCursors = () => cursorUpdaters.forEach((updateCursor) => updateCursor());
  const drawAllCharts = () => {
    const neuron = neurons[$("chart-class").selectedIndex];
    const { terms, termCount } = neuron;
    $("weights").classList.toggle("multi-column", terms.length > 4);
    const tracedCount = `${terms.length - 1} of ${formatGrouped(termCount - 1)}`;
    $("untraced-note").textContent =
      terms.length < termCount ? `Only the first ${tracedCount} weights are traced.` : "";
    cursorUpdaters = [
      ...drawCharts($("weights"), defineWeightCharts(run, neuron)),
      ...drawCharts($("epochs"), defineEpochCharts(run, seekEpoch)),
    ];
    updateCursors();
  };
  bindNumberInput($("epoch"), seekEpoch);
  $("chart-class").onchange = drawAllCharts;
  timeline.subscribe(() => {
    if (!timeline.isCursorHidden) epochTimeline.cursor = run.readValue("codes.epoch");
    $("epoch").value = epochTimeline.cursor;
    updateCursors();
  });
  drawResponsively(drawAllCharts, signal);
}

/** Return the title, the scope prefix and the traced terms of each neuron, output neurons first. */
function listChartedNeurons(run) {
  const { network, terms, termCount } = run;
  const formatOutput = (index) => (run.isBinary ? "output" : `class ${run.formatClass(index)}`);
  if (!network) {
    const scopes = run.isBinary ? [""] : run.classes.map((_, index) => `class${index}.`);
    return scopes.map((scope, index) => ({ title: formatOutput(index), scope, terms, termCount }));
  }
  const layers = network.layers.map(({ scopes, tracedSlots, fanIn }, depth) => {
    const layerTerms = Array.from({ length: tracedSlots }, (_, slot) => {
      const weight = slot ? `w${slot}` : "b";
      const name = depth ? `layer${depth}.h${slot - 1}` : network.inputs[slot - 1];
      return { weight, label: weight, name };
    });
    return scopes.map((scope, index) => ({
      title: depth === network.layers.length - 1 ? formatOutput(index) : scope.slice(0, -1),
      scope,
      terms: layerTerms,
      termCount: fanIn + 1,
    }));
  });
  return [...layers.pop(), ...layers.flat()];
}

function defineWeightCharts(run, { scope, terms }) {
  const { timeline } = run;
  return terms.map(({ weight, label, name, isScaled }, slot) => ({
    id: weight,
    title: slot ? `${label}, on ${isScaled ? "scaled " : ""}${name}` : "b, the bias",
    height: 84,
    timeline,
    offset: 0,
    tracks: {
      circuit: run.getTrack(`real.${scope}${weight}`),
      float: run.getTrack(`float.${scope}${weight}`),
    },
    seek: (time) => timeline.seek(timeline.getCycleStart(time)),
  }));
}

/** Without a margin the updates equal the mistakes, so their chart is omitted. */
function defineEpochCharts({ epochTimeline, rule }, seek) {
  const findTrack = (path) => epochTimeline.tracks.find((track) => track.path === path);
  const statistics = Object.keys(STATISTIC_TITLES).filter(
    (name) => rule.margin || name !== "updates",
  );
  return statistics.map((name) => ({
    id: name,
    title: STATISTIC_TITLES[name],
    height: 112,
    timeline: epochTimeline,
    offset: 0.5, // centers the tick label and the cursor on the epoch's step
    isCount: name !== "criterion",
    tracks: { circuit: findTrack(`circuit.${name}`), float: findTrack(`float.${name}`) },
    seek,
  }));
}

function drawCharts(container, charts) {
  const figures = charts.map(({ id }) => createHtml("figure", { "data-chart": id }));
  container.replaceChildren(...figures);
  const width = figures[0].clientWidth;
  return charts.map((chart, index) => drawChart(figures[index], width, chart));
}

/** Draw a chart in `figure`, and return the function that updates its cursor and readouts. */
function drawChart(figure, width, { title, height, timeline, offset, isCount, tracks, seek }) {
  const { left, right, top, bottom } = CHART_MARGIN;
  const { start, stop, markerTime, lastPosition } = timeline;
  const viewport = createViewport(
    { viewStart: start, viewLength: stop - start, stop },
    width - left - right,
  );
  const { toX } = viewport;
  const extents = SERIES_NAMES.flatMap((series) => tracks[series].computeExtent());
  const [low, high] = ensureNonEmptyExtent(computeExtent([0, ...extents]));
  const toY = (value) =>
    +(top + ((high - value) / (high - low)) * (height - top - bottom)).toFixed(1);
  const createLine = (className, x1, x2, y1, y2) =>
    createSvg("line", { class: className, x1, x2, y1, y2 });
  const getTickX = (position) => toX(timeline.toTime(position + offset));

  const yTicks = computeTicks(low, high, height / 24, isCount ? 1 : 0);
  const xTickCount = width / (40 + 7 * formatGrouped(lastPosition).length);
  const xTicks = computeTicks(timeline.toPosition(start), lastPosition, xTickCount, 1).filter(
    (position) =>
      getTickX(position) + 3.5 * formatGrouped(position).length < viewport.width + right,
  );
  const isDense = tracks.circuit.times.length > width / 4;
  const plot = createSvg(
    "g",
    { transform: `translate(${left})`, class: isDense ? "dense" : "" },
    ...yTicks.flatMap((value) => [
      createLine("grid", 0, viewport.width, toY(value), toY(value)),
      createTickLabel(-6, toY(value) + 4, "end", formatRounded(value)),
    ]),
    ...xTicks.map((position) =>
      createTickLabel(getTickX(position), height - 3, "middle", formatGrouped(position)),
    ),
    markerTime === null
      ? ""
      : createLine("divergence", toX(markerTime), toX(markerTime), 0, height - 15),
    createSvg("path", { class: "float", d: buildPlotPath(tracks.float, viewport, toY) }),
    createSvg("path", { class: "circuit", d: buildPlotPath(tracks.circuit, viewport, toY) }),
  );
  const image = createSvg("svg", { height, role: "img", "aria-label": title }, plot);
  bindScrubbing(image, (offsetX) =>
    seek(start + ((offsetX - left) / viewport.width) * viewport.viewLength),
  );
  const cursorLine = createHtml("div", { class: "cursor" });
  cursorLine.style.height = `${height - 15}px`;
  const readouts = SERIES_NAMES.map((series) => createHtml("b", { class: series }));
  const caption = createHtml("figcaption", {}, createHtml("span", {}, title), ...readouts);
  figure.append(caption, image, cursorLine);

  return () => {
    const cursor = timeline.isCursorHidden ? null : timeline.cursor;
    cursorLine.hidden = cursor === null;
    cursorLine.style.transform = `translateX(${left + toX(cursor + offset)}px)`;
    const placeholder = cursor === null || timeline.findGap() ? "omitted" : "stopped";
    SERIES_NAMES.forEach((series, index) => {
      const readout = readouts[index];
      const value = cursor === null ? null : tracks[series].getNumberAt(cursor);
      setText(readout, value === null ? placeholder : formatRounded(value));
      readout.dataset.tooltip = readout.title = formatTooltip(`${title} (${series})`, value);
    });
  };
}
