// The panel for two inputs: a scatter plot over the decision regions of the weights at the cursor.

const PLANE_MARGIN = { right: 4, top: 4, bottom: 18 };
const TRANSITION_MS = 220;
const HIGH_RESOLUTION_DELAY_MS = 300;
const MAX_ANIMATED_NEURONS = 8;
// Red is reserved for mistakes, and orange for the float reference.
const CLASS_COLORS = ["#8791a1", "#2f7be8", "#1fa971", "#d1a400", "#b45fe0", "#17b3c7"];

/** Beyond CLASS_COLORS, hues advance by the golden ratio, so that adjacent classes differ. */
function getClassColor(run, classIndex) {
  const hue = 45 + ((classIndex * 0.618) % 1) * 275;
  const presetColor = CLASS_COLORS[run.isBinary ? classIndex : classIndex + 1];
  return presetColor ?? `hsl(${Math.round(hue)} 65% ${[34, 48, 62][classIndex % 3]}%)`;
}

/** Create the legend entry of a class. */
function createClassKey(run, classIndex) {
  const className = classIndex % 2 ? "key round" : "key";
  const key = createHtml("span", { class: className }, run.formatClass(classIndex));
  key.style.setProperty("--color", getClassColor(run, classIndex));
  return key;
}

function showDecisionPlane(run, signal) {
  const { plane, timeline } = run;
  $("plane-card").hidden = !plane;
  if (!plane) return;
  showPlaneLabels(run);

  // If some weights are not traced, the features are the final sums and the layer is the identity.
  const neurons = run.isBinary ? [0] : [...run.classes.keys()];
  const identity = neurons.map((neuron) => neurons.map((other) => Number(other === neuron)));
  const readLayers = (scope) => (plane.hasAllWeights ? run.readLayers(scope) : [identity]);
  let scatterPlot = null;
  let drawnWeights = null;
  let targetWeights = null;
  let frameId = null;
  let redrawTimer = null;
  let renderKey = null;
  // Draw at low resolution for low latency, and again at high resolution once input is idle.
  const drawWeights = (weights, pixelRatio = 1) => {
    drawnWeights = weights;
    const floatWeights = readLayers("float");
    const isFloatEqual = areWeightsClose(floatWeights.flat(2), targetWeights.flat(2));
    drawRegions(run, weights, isFloatEqual ? null : floatWeights, pixelRatio);
    clearTimeout(redrawTimer);
    if (pixelRatio > 1) return;
    redrawTimer = setTimeout(
      () => signal.aborted || drawWeights(weights, 2),
      HIGH_RESOLUTION_DELAY_MS,
    );
  };
  // Animate the boundary to make the effect of an update visible, where frames are cheap to draw.
  const startTransition = () => {
    const isAnimated =
      plane.gridSize === 2 &&
      neurons.length <= MAX_ANIMATED_NEURONS &&
      frameId === null &&
      drawnWeights !== targetWeights &&
      !matchMedia("(prefers-reduced-motion: reduce)").matches;
    const [startWeights, startTime] = [drawnWeights, performance.now()];
    const drawFrame = (frameTime) => {
      const remaining = isAnimated
        ? clamp(1 - (frameTime - startTime) / TRANSITION_MS, 0, 1) ** 2
        : 0;
      const blendRow = (row, neuron) =>
        row.map((w, index) => w + (startWeights[0][neuron][index] - w) * remaining);
      drawWeights(remaining ? [targetWeights[0].map(blendRow)] : targetWeights);
      frameId = remaining ? requestAnimationFrame(drawFrame) : null;
    };
    cancelAnimationFrame(frameId);
    frameId = requestAnimationFrame(drawFrame);
  };
  signal.addEventListener("abort", () => cancelAnimationFrame(frameId));

  const updatePlane = () => {
    targetWeights = readLayers("real");
    const hasWeights = targetWeights[0][0][0] !== null;
    $("regions").style.visibility = hasWeights ? "" : "hidden";
    scatterPlot.markCurrentSample();
    const newRenderKey = String([targetWeights, readLayers("float")]);
    if (newRenderKey === renderKey) return;
    renderKey = newRenderKey;
    scatterPlot.markMisclassified(hasWeights ? classifySamples(run, targetWeights) : null);
    drawnWeights ??= targetWeights;
    startTransition();
  };
  timeline.subscribe(updatePlane);
  drawResponsively(() => {
    scatterPlot = drawScatterPlot(run);
    drawnWeights = renderKey = null;
    updatePlane();
  }, signal);
}

function showPlaneLabels(run) {
  const { axes, hasAllWeights, sampleCount, targets } = run.plane;
  $("x-axis-label").textContent = `${axes[0].name} →`;
  $("y-axis-label").textContent = `↑ ${axes[1].name}`;
  $("class-keys").replaceChildren(...run.classes.map((_, index) => createClassKey(run, index)));
  $("float-key").hidden = !hasAllWeights;
  const notes = [];
  if (!hasAllWeights) {
    notes.push("The regions are those at the end of the run, as not every weight is traced.");
  }
  if (targets.length < sampleCount) {
    notes.push(
      `${formatGrouped(targets.length)} of the ${formatGrouped(sampleCount)} samples are drawn.`,
    );
  }
  $("plane-note").textContent = notes.join(" ");
}

function areWeightsClose(floatWeights, circuitWeights) {
  const tolerance = 1e-9 * Math.max(...circuitWeights.map(Math.abs));
  return floatWeights.every((w, index) => Math.abs(w - circuitWeights[index]) <= tolerance);
}

/** Return ticks at round raw values, each with its label and its scaled value. */
function computeRawTicks({ range, center, scale }) {
  const [low, high] = range.map((value) => center + scale * value);
  const buildTicks = (count) =>
    computeTicks(low, high, count).map((raw) => ({
      value: (raw - center) / scale,
      text: String(raw),
    }));
  return buildTicks(6).some(({ text }) => text.length > 6) ? buildTicks(4) : buildTicks(6);
}

const getMarkerRadius = ({ targets }) => clamp(34 / Math.sqrt(targets.length), 2, 8);

/** Draw the axes and samples. Returns the methods that mark misclassified and current samples. */
function drawScatterPlot(run) {
  const { axes, points, targets } = run.plane;
  const { right, top, bottom } = PLANE_MARGIN;
  const [[minX, maxX], [minY, maxY]] = axes.map(({ range }) => range);
  const [xTicks, yTicks] = axes.map(computeRawTicks);
  const left = 8 + 7 * Math.max(3, ...yTicks.map(({ text }) => text.length));
  const width = $("plane").clientWidth - left - right;
  const height = $("plane").clientHeight - top - bottom;
  const toX = (value) => left + ((value - minX) / (maxX - minX)) * width;
  const toY = (value) => top + ((maxY - value) / (maxY - minY)) * height;
  $("regions").style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;

  const radius = getMarkerRadius(run.plane);
  const markers = Array.from(targets, (target, index) =>
    createSvg("rect", {
      class: "sample",
      x: toX(points[0][index]) - radius,
      y: toY(points[1][index]) - radius,
      width: 2 * radius,
      height: 2 * radius,
      rx: target % 2 ? radius : 0,
      fill: getClassColor(run, target),
    }),
  );
  $("plane").style.setProperty("--radius", `${radius}px`);
  $("samples").replaceChildren(
    ...xTicks.map(({ value, text }) =>
      createTickLabel(toX(value), top + height + 14, "middle", text),
    ),
    ...yTicks.map(({ value, text }) => createTickLabel(left - 6, toY(value) + 4, "end", text)),
    ...markers,
  );

  return {
    markMisclassified(classes) {
      markers.forEach((marker, index) => {
        marker.classList.toggle(
          "misclassified",
          classes !== null && classes[index] !== targets[index],
        );
      });
    },
    markCurrentSample() {
      const [x1, x2] = [run.readValue("real.x1"), run.readValue("real.x2")];
      $("current-sample").hidden = !run.readDecision().isCurrent;
      $("current-sample").style.transform = `translate(${toX(x1)}px, ${toY(x2)}px)`;
    },
  };
}
