// The plane of a circuit's two inputs: the regions of one output, and each neuron's decision line.

const PLANE_SIZE = 200; // in SVG units
const MAX_PLANE_RESOLUTION = 200; // cells per axis
const MAX_PLANE_PRODUCTS = 3e6; // cells × weights
const MAX_DECISION_LINES = 16;
const REGION_COLORS = ["#8791a1", "#2f7be8", "#1fa971", "#d1a400", "#b45fe0", "#17b3c7"];

const clipReal = (x, { low, high }) => clamp(x, Number(low ?? -Infinity), Number(high ?? Infinity));

/** `NODE_FUNCTIONS` for fractional codes, which the points between the input codes have. */
const CONTINUOUS_FUNCTIONS = {
  Product: (node, x) => x[0] * x[1],
  Requantize: (node, x) => clipReal(x[0] / 2 ** node.shift, node),
  Clip: (node, x) => clipReal(x[0], node),
  Argmax: (node, x) => x.indexOf(Math.max(...x)),
};

/** Return a function from the two inputs' fractional codes to all `codes` and `sums`. */
function compileContinuousModel(model, [xSignal, ySignal]) {
  const [codes, sums] = [0, 1].map(() => new Float64Array(model.codes.length));
  codes[1] = 1;
  const steps = model.nodes.map((node) => {
    const { kind, inputs, signal, tie } = node;
    if (!node.weights) {
      const evaluateRounded = (_, x) =>
        Number(NODE_FUNCTIONS[kind](node, x.map(Math.round).map(BigInt)));
      const evaluate = CONTINUOUS_FUNCTIONS[kind] ?? evaluateRounded;
      const readInputs = () => inputs.map((input) => codes[input]);
      return () => (codes[signal] = evaluate(node, readInputs()));
    }
    const [weights, bias] = [node.weights.map(Number), Number(node.bias)];
    return () => {
      let u = bias;
      for (let index = 0; index < inputs.length; index++)
        u += weights[index] * codes[inputs[index]];
      sums[signal] = u;
      codes[signal] = kind === "Sum" ? u : Number(u > 0 || (u === 0 && tie));
    };
  });
  return (x, y) => {
    [codes[xSignal], codes[ySignal]] = [x, y];
    for (const step of steps) step();
    return { codes, sums };
  };
}

class NetworkPlane {
  constructor({ model, original }, { inputs, outputs, fields, names, bipolar }) {
    Object.assign(this, { model, original, names, isLogic: fields === null });
    this.signals = inputs.flatMap(([, signals]) => signals);
    this.outputs = outputs.flatMap(([name, signals]) =>
      signals.map((signal) => ({ signal, name: signals.length > 1 ? names[signal] : name })),
    );
    this.isVisible = this.signals.length === 2 && !model.registers.length;
    $("plane-card").hidden = !this.isVisible;
    if (!this.isVisible) return;
    this.axes = this.signals.map((signal, index) => {
      if (this.isLogic) return { ticks: [0, 1], labels: [bipolar ? "−1" : "0", "1"], padding: 0.5 };
      const { center, scale, span, codes } = fields[index];
      const step = scale * model.signalUnits[signal].toNumber();
      const ticks = span?.[0] < span?.[1] ? span.map((raw) => (raw - center) / step) : codes;
      const labels = ticks.map((code) => formatDecimal(center + code * step, 4));
      return { ticks, labels, padding: 0.1 * (ticks[1] - ticks[0]) };
    });
    this.ranges = this.axes.map(({ ticks, padding }) => [ticks[0] - padding, ticks[1] + padding]);
  }

  /** Convert input codes to SVG coordinates. */
  toPosition(...codes) {
    const [x, y] = this.ranges.map(([low, high], axis) => (codes[axis] - low) / (high - low));
    return [x * PLANE_SIZE, (1 - y) * PLANE_SIZE];
  }

  /** Draw the regions of the output that `selectedNode` drives, or else of the first output. */
  draw(selectedNode) {
    if (!this.isVisible) return;
    const output = this.outputs.find(({ signal }) => signal === selectedNode?.signal);
    const { signal, name } = output ?? this.outputs[0];
    const evaluate = compileContinuousModel(this.model, this.signals);
    setText($("plane-title"), `Decision regions of ${name}`);
    $("plane-plot").replaceChildren(
      ...this.createRegions(evaluate, signal),
      ...this.createDecisionLines(evaluate, selectedNode),
      ...(this.isLogic ? this.createRowMarkers(signal) : []),
      createSvg("circle", { id: "plane-cursor", r: this.isLogic ? 13 : 4 }),
    );
    $("plane-axes").replaceChildren(...this.createAxisLabels());
  }

  createRegions(evaluate, signal) {
    const weightCount = this.model.nodes.reduce((count, node) => count + node.inputs.length, 1);
    const size = Math.min(
      MAX_PLANE_RESOLUTION,
      Math.ceil((MAX_PLANE_PRODUCTS / weightCount) ** 0.5),
    );
    const [xs, ys] = this.ranges.map(([low, high]) =>
      Array.from({ length: size }, (_, index) => low + ((index + 0.5) / size) * (high - low)),
    );
    const isClassIndex = this.model.nodeBySignal.get(signal)?.kind === "Argmax";
    const paths = [];
    ys.reverse().forEach((y, row) => {
      const classes = xs.map((x) => {
        const code = evaluate(x, y).codes[signal];
        return isClassIndex ? code : Number(code > 0.5);
      });
      for (let start = 0, stop = 1; start < size; stop++) {
        if (classes[stop] === classes[start]) continue;
        (paths[classes[start]] ??= []).push(`M${start} ${row}H${stop}v1H${start}z`);
        start = stop;
      }
    });
    return paths.flatMap((runs, index) =>
      createSvg("path", {
        class: "region",
        d: runs.join(""),
        fill: REGION_COLORS[index] ?? `hsl(${index * 137.5} 60% 50%)`,
        transform: `scale(${PLANE_SIZE / size})`,
        "data-class": index,
      }),
    );
  }

  /** Create the line u = 0 of each neuron whose sum is an affine function of the inputs. */
  createDecisionLines(evaluate, selectedNode) {
    const affineSignals = new Set([0, 1, ...this.signals]);
    const neurons = this.model.nodes.filter((node) => {
      const isAffine = node.weights && node.inputs.every((input) => affineSignals.has(input));
      if (isAffine && node.kind === "Sum") affineSignals.add(node.signal);
      return isAffine && node.kind === "Neuron";
    });
    const isDrawn = (node) => neurons.length <= MAX_DECISION_LINES || node === selectedNode;
    return neurons.filter(isDrawn).flatMap((node) => {
      const bias = evaluate(0, 0).sums[node.signal];
      const wx = evaluate(1, 0).sums[node.signal] - bias;
      const wy = evaluate(0, 1).sums[node.signal] - bias;
      if (!wx && !wy) return [];
      const endpoints =
        Math.abs(wy) >= Math.abs(wx)
          ? this.ranges[0].map((x) => [x, -(bias + wx * x) / wy])
          : this.ranges[1].map((y) => [-(bias + wy * y) / wx, y]);
      const [[x1, y1], [x2, y2]] = endpoints.map((point) => this.toPosition(...point));
      const attributes = { x1, y1, x2, y2, class: node === selectedNode ? "selected" : "" };
      return createSvg("line", attributes, createSvg("title", {}, this.names[node.signal]));
    });
  }

  /** Create a marker with the exact output for each of the four logic rows. */
  createRowMarkers(signal) {
    const presentCodes = this.model.readCodes(this.signals);
    const markers = [0n, 1n, 2n, 3n].map((row) => {
      const codes = [row >> 1n, row & 1n];
      const [y, originalY] = [this.model, this.original].map((circuit) => {
        circuit.applyInputs(this.signals, codes);
        return circuit.codes[signal];
      });
      const transform = `translate(${this.toPosition(...codes.map(Number))})`;
      return createSvg(
        "g",
        { transform, class: y === originalY ? "marker" : "marker changed" },
        createSvg("circle", { r: 9, fill: REGION_COLORS[y] ?? REGION_COLORS[0] }),
        createSvg("text", {}, String(y)),
      );
    });
    this.model.applyInputs(this.signals, presentCodes);
    return markers;
  }

  createAxisLabels() {
    return this.axes.flatMap(({ ticks, labels }, axis) => {
      const createLabel = (offset, distance, text) => {
        const transform = axis
          ? `translate(${-distance} ${offset}) rotate(-90)`
          : `translate(${offset} ${PLANE_SIZE + distance})`;
        return createSvg("text", { transform }, text);
      };
      return [
        ...ticks.map((code, index) =>
          createLabel(this.toPosition(code, code)[axis], 9, labels[index]),
        ),
        createLabel(PLANE_SIZE / 2, 21, this.names[this.signals[axis]]),
      ];
    });
  }

  showCurrentInputs() {
    if (!this.isVisible) return;
    const [cx, cy] = this.toPosition(...this.model.readCodes(this.signals).map(Number));
    populateElement($("plane-cursor"), { cx, cy });
  }
}
