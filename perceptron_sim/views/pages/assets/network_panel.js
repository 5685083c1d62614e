// The panel of a learner with hidden layers: its network, with the weights at the cursor.

const MAX_DRAWN_NEURONS = 16; // per layer
const NETWORK_LAYOUT = {
  width: 480,
  left: 118,
  right: 410,
  top: 26,
  minHeight: 220,
  rowHeight: 30,
};
const MAX_EDGE_WIDTH = 4.5;
const MAX_NODE_NAME_LENGTH = 11;

function showNetworkPanel(run) {
  const { layers, inputs } = run.network;
  const sizes = [layers[0].fanIn, ...layers.map(({ size }) => size)];
  const counts = sizes.map((size) => Math.min(size, MAX_DRAWN_NEURONS));
  const { width, left, right, top, minHeight, rowHeight } = NETWORK_LAYOUT;
  const height = Math.max(minHeight, rowHeight * Math.max(...counts));
  const locateNode = (column, index) => ({
    x: left + (column / layers.length) * (right - left),
    y: top + ((index + 0.5) / counts[column]) * height,
  });
  const truncate = (name, names) =>
    truncateName(name, names, (text) => text.length <= MAX_NODE_NAME_LENGTH);

  const edges = layers.flatMap((layer, depth) =>
    layer.scopes.slice(0, MAX_DRAWN_NEURONS).flatMap((scope, neuron) =>
      Array.from({ length: Math.min(counts[depth], layer.tracedSlots - 1) }, (_, source) => {
        const [start, end] = [locateNode(depth, source), locateNode(depth + 1, neuron)];
        const path = `${scope}w${source + 1}`;
        const attributes = { x1: start.x, y1: start.y, x2: end.x, y2: end.y, "data-weight": path };
        const element = createSvg("line", attributes, createSvg("title"));
        return { element, path, track: run.getTrack(`real.${path}`) };
      }),
    ),
  );
  const maxWeight = Math.max(...edges.flatMap(({ track }) => track.computeExtent().map(Math.abs)));

  const nodes = counts.flatMap((count, column) =>
    Array.from({ length: count }, (_, index) => {
      const { x, y } = locateNode(column, index);
      const scope = layers[column - 1]?.scopes[index];
      const isOutput = column === layers.length;
      const name = column ? `${scope}${isOutput ? "u" : "activation"}` : inputs[index];
      const [title, label] = [createSvg("title"), createLabel(x, y, "", "number")];
      const box = createSvg("rect", { x: x - 26, y: y - 11, width: 52, height: 22, rx: 11 });
      const element = createSvg("g", { "data-node": `${column}.${index}` }, title, box, label);
      if (!column) element.append(createLabel(x - 31, y, truncate(name, inputs), "right-aligned"));
      if (isOutput)
        element.append(createLabel(x + 31, y, run.isBinary ? "u" : `u${index}`, "left-aligned"));
      return { element, title, label, name, scope, column, index };
    }),
  );
  const headings = sizes.map((size, column) => {
    const name = column === layers.length ? "output" : column ? `layer ${column}` : "inputs";
    const text = size > counts[column] ? `${name}: ${counts[column]} of ${size}` : name;
    return createLabel(locateNode(column, 0).x, 10, text);
  });
  $("datapath").setAttribute("viewBox", `0 0 ${width} ${top + height}`);
  $("datapath").replaceChildren(...headings, ...[...edges, ...nodes].map(({ element }) => element));

  run.timeline.subscribe(() => {
    const decision = run.readDecision();
    const nextTime = run.findNextWeightsTime();
    for (const edge of edges) updateEdge(edge, run.timeline.readTime, nextTime, maxWeight);
    const values = run.computeNetworkValues();
    for (const node of nodes) updateNode(run, node, values[node.column][node.index] ?? null);
    markOutputNodes(run, nodes.slice(-counts.at(-1)), decision);
    $("datapath").classList.toggle("idle", !decision.isCurrent);
  });
}

function updateEdge({ element, path, track }, time, nextTime, maxWeight) {
  const [weight, nextWeight] = [track.getNumberAt(time), track.getNumberAt(nextTime)];
  const isUpdating = weight !== null && nextWeight !== null && nextWeight !== weight;
  element.setAttribute("class", `${weight < 0 ? "negative" : ""} ${isUpdating ? "updating" : ""}`);
  element.style.strokeWidth = 0.3 + (MAX_EDGE_WIDTH * Math.abs(weight)) / (maxWeight || 1);
  const change = isUpdating ? ` → ${formatExact(nextWeight)}` : "";
  setText(element.firstChild, (element.dataset.tooltip = formatTooltip(path, weight) + change));
}

function updateNode(run, { element, title, label, name, scope, column }, value) {
  const bias = column ? run.readValue(`real.${scope}b`) : null;
  const biasText = bias === null ? "" : `, ${formatTooltip("bias", bias)}`;
  setText(title, (element.dataset.tooltip = formatTooltip(name, value) + biasText));
  setText(label, value === null ? "" : String(Number(value.toFixed(2))));
  const isHidden = column > 0 && column < run.network.layers.length;
  element.setAttribute("class", isHidden && value > 0 ? "firing" : "latched");
}

/** Mark the neuron that gives the output of the present decision as correct or as a mistake. */
function markOutputNodes(run, nodes, { y, isCurrent, isMistake }) {
  const node = nodes[run.isBinary ? 0 : y];
  if (isCurrent) node?.element.setAttribute("class", isMistake ? "mistake" : "correct");
}
