// The datapath panel: a diagram of one neuron with the values at the cursor.

const MAX_TERM_ROWS = 9; // one more row summarizes the remaining terms
const MAX_SUM_ROWS = 5;
const ROW_HEIGHT = 58;
const COLUMN_X = { input: 36, weight: 134, product: 204, sum: 272, u: 334, step: 396, y: 452 };
const MAX_NAME_WIDTH = 90; // pixels available above an input's box

function showDatapath(run) {
  const terms = run.terms.slice(0, MAX_TERM_ROWS);
  const context = createHtml("canvas").getContext("2d");
  context.font = `13px ${getComputedStyle(document.body).fontFamily}`;
  const canFit = (text) => context.measureText(`${text}*`).width <= MAX_NAME_WIDTH;
  const fullNames = terms.map(({ name }) => name);
  const shortNames = fullNames.map((name) => truncateName(name, fullNames, canFit));
  run.timeline.subscribe(() => drawDatapath(run, shortNames));
}

/** Show the datapath or, if hidden layers learn, the network, and the text beneath it. */
function showDatapathCard(run) {
  setText($("datapath-title"), run.network ? "Network" : "Datapath");
  setText($("neuron"), "");
  $("network-note").hidden = !run.network;
  $("scaled-note").hidden = !run.terms.slice(0, MAX_TERM_ROWS).some(({ isScaled }) => isScaled);
  if (run.network) showNetworkPanel(run);
  else showDatapath(run);
  run.timeline.subscribe(() => {
    drawSumTable(run);
    setText($("narration"), describeCycle(run));
  });
}

const createWire = (path, className = "") => createSvg("path", { d: path, class: className });
const createLabel = (x, y, text, className = "") =>
  createSvg("text", { x, y, class: className }, text);
const formatShort = (value) => (value === null ? "" : formatRounded(value, 4));
const formatTooltip = (name, value) => (value === null ? name : `${name} = ${formatExact(value)}`);

/** Create a captioned box. Its text shrinks to fit, and its tooltip has the full precision. */
function createValueBox(x, y, width, options) {
  const { name, title = name, value, text = formatShort(value), className, id } = options;
  const valueLabel = createLabel(x, y, text, "number");
  valueLabel.style.fontSize = `${Math.min(13, (1.55 * width) / text.length)}px`;
  // Input and weight captions can be long. Left alignment keeps them from overlapping.
  const caption =
    x <= COLUMN_X.weight
      ? createLabel(x - width / 2, y - 22, name, "name left-aligned")
      : createLabel(x, y - 22, name, "name");
  return createSvg(
    "g",
    { class: className, "data-box": id, "data-tooltip": formatTooltip(title, value) },
    createSvg("title", {}, formatTooltip(title, value)),
    createSvg("rect", { x: x - width / 2, y: y - 13, width, height: 26, rx: 6 }),
    caption,
    valueLabel,
  );
}

/** Draw the only neuron or, with several classes, the neuron of the target class. */
function drawDatapath(run, shortNames) {
  const decision = run.readDecision();
  const neuron = decision.target ?? 0;
  const rowCount = Math.min(run.termCount, shortNames.length + 1);
  const bottom = Math.max(rowCount, 3) * ROW_HEIGHT + 26;
  const middle = Math.min(bottom / 2 - 8, bottom - 96);
  const getRowY = (row) => middle + (row - (rowCount - 1) / 2) * ROW_HEIGHT;
  const layout = { bottom, middle, rowCount, getRowY };
  const terms = createTermElements(run, neuron, decision, layout, shortNames);
  const output = createOutputElements(run, neuron, decision, layout);
  setText($("neuron"), run.isBinary ? "" : `: the neuron of class ${run.formatClass(neuron)}`);
  $("datapath").setAttribute("viewBox", `0 0 480 ${bottom + 6}`);
  $("datapath").classList.toggle("idle", !decision.isCurrent);
  $("datapath").replaceChildren(...terms.wires, ...output.wires, ...terms.shapes, ...output.shapes);
}

function createTermElements(run, neuron, { isCurrent }, { middle, rowCount, getRowY }, shortNames) {
  const [weights, features] = [run.readWeights("real", neuron), run.readFeatures()];
  const nextWeights = run.readWeights("real", neuron, run.findNextWeightsTime());
  const pathToSum = `H${COLUMN_X.product + 34}L${COLUMN_X.sum} ${middle}`;
  const [wires, shapes] = [[], []];
  shortNames.forEach((shortName, row) => {
    const { weight, label, name, isScaled } = run.terms[row];
    const [rowY, x, w] = [getRowY(row), features[row], weights[row]];
    const isUpdating = w !== null && nextWeights[row] !== null && nextWeights[row] !== w;
    wires.push(
      createWire(`M${COLUMN_X.input} ${rowY}H${COLUMN_X.weight}`, isCurrent && x ? "active" : ""),
      createWire(`M${COLUMN_X.weight} ${rowY}${pathToSum}`, isCurrent && x * w ? "active" : ""),
    );
    // The circuit multiplies exactly, so remove the rounding error of the float product.
    const product = +(x * w).toPrecision(14);
    shapes.push(
      createValueBox(COLUMN_X.input, rowY, 60, {
        name: isScaled ? `${shortName}*` : shortName,
        title: isScaled ? `${name}, scaled` : name,
        value: x,
        className: "latched",
        id: `x${row}`,
      }),
      createLabel((COLUMN_X.input + COLUMN_X.weight) / 2 - 2, rowY - 7, "×"),
      createValueBox(COLUMN_X.weight, rowY, 66, {
        name: isUpdating ? `${label} → ${formatShort(nextWeights[row])}` : label,
        title: label,
        value: w,
        className: isUpdating ? "weight updating" : "weight",
        id: weight,
      }),
      isCurrent ? createLabel(COLUMN_X.product, rowY - 9, formatShort(product), "note") : "",
    );
  });
  if (rowCount > shortNames.length) {
    const summary = `and ${formatCount(run.termCount - shortNames.length, "more term")}`;
    wires.push(createWire(`M${COLUMN_X.weight + 33} ${getRowY(rowCount - 1)}${pathToSum}`));
    shapes.push(createLabel(100, getRowY(rowCount - 1), summary));
  }
  return { wires, shapes };
}

function createOutputElements(run, neuron, decision, { bottom, middle, rowCount, getRowY }) {
  const { y, target, isCurrent, isMistake, isUpdate } = decision;
  const [u, floatU] = ["real", "float"].map((scope) => run.readSum(scope, neuron));
  const describeLevel = (value) => ({ value, text: value === null ? "" : run.formatLevel(value) });
  const arrowY = getRowY(rowCount - 1) + 15;
  const feedbackPath = `M${COLUMN_X.y} ${middle + 58}V${bottom}H${COLUMN_X.weight}V${arrowY}`;
  const wires = [
    createWire(`M${COLUMN_X.sum} ${middle}H${COLUMN_X.step}`, isCurrent && u ? "active" : ""),
    createWire(`M${COLUMN_X.step} ${middle}H${COLUMN_X.y}`, isCurrent && y ? "active" : ""),
    createWire(`${feedbackPath}m-5 7l5 -7l5 7`, isUpdate ? "updating" : "feedback"),
  ];
  const stepSymbol = [
    createWire(`M${COLUMN_X.step - 10} ${middle + 8}h10v-16h10`),
    createLabel(COLUMN_X.step, middle - 25, run.rule.tie ? "u ≥ 0" : "u > 0"),
  ];
  const floatText = floatU === null ? "" : `float ${formatShort(floatU)}`;
  const floatLabel = createLabel(COLUMN_X.u, middle + 27, floatText, "note");
  floatLabel.dataset.tooltip = formatTooltip("the float reference's u", floatU);
  const outputClass = isCurrent ? (isMistake ? "mistake" : "correct") : "latched";
  const shapes = [
    createSvg("circle", { cx: COLUMN_X.sum, cy: middle, r: 17 }),
    createLabel(COLUMN_X.sum, middle, "Σ", "number"),
    createValueBox(COLUMN_X.u, middle, 66, { name: "u", value: u, className: "latched", id: "u" }),
    floatLabel,
    createSvg("rect", { x: COLUMN_X.step - 16, y: middle - 16, width: 32, height: 32, rx: 6 }),
    ...(run.isBinary ? stepSymbol : [createLabel(COLUMN_X.step, middle, "max")]),
    createValueBox(COLUMN_X.y, middle, 42, {
      name: "y",
      ...describeLevel(y),
      className: outputClass,
      id: "y",
    }),
    createValueBox(COLUMN_X.y, middle + 58, 42, {
      name: "",
      title: "target",
      ...describeLevel(target),
      className: "latched",
      id: "target",
    }),
    createLabel(COLUMN_X.y - 42, middle + 58, "target"),
    isCurrent ? createLabel(COLUMN_X.y, middle + 29, isMistake ? "≠" : "=", "number") : "",
    createLabel(
      300,
      bottom - 11,
      formatUpdateRule(run, decision),
      isUpdate ? "note update" : "note",
    ),
  ];
  return { wires, shapes };
}

function formatUpdateRule({ rule, isBinary, updateFormula }, { isCurrent, isUpdate, target }) {
  if (!isUpdate) return isCurrent ? "no update" : "";
  const operator = target || !isBinary ? "+" : "−";
  const formula = `w ← w ${operator} ${updateFormula}, ${formatEquation("η", rule.rate)}`;
  return rule.isDeferred ? `next pass: ${formula}` : formula;
}

/** List the highest class sums in descending order. The target's sum is always included. */
function drawSumTable(run) {
  const { target, rival } = run.readDecision();
  $("sums").hidden = run.isBinary;
  if (run.isBinary) return;
  const sums = run.classes.map((_, neuron) => ({ neuron, u: run.readSum("real", neuron) }));
  sums.sort((left, right) => right.u - left.u);
  const targetRank = sums.findIndex(({ neuron }) => neuron === target);
  const topCount = targetRank < MAX_SUM_ROWS ? MAX_SUM_ROWS : MAX_SUM_ROWS - 1;
  const listedSums = sums.filter(({ neuron }, rank) => rank < topCount || neuron === target);
  const createRow = ({ neuron, u }) =>
    createHtml(
      "tr",
      { "data-tooltip": formatTooltip(`the sum of class ${run.formatClass(neuron)}`, u) },
      createHtml("td", {}, createClassKey(run, neuron)),
      createHtml("td", {}, neuron === target ? "target" : neuron === rival ? "rival" : ""),
      createHtml("td", {}, u === null ? "" : formatRounded(u)),
    );
  $("sums").replaceChildren(...listedSums.map(createRow));
}
