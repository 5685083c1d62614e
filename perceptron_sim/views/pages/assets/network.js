// Entry point of the network page: editable inputs and weights, and every neuron's sum and output.

const MIN_INITIAL_SCALE = 0.92; // the drawing's text is then 11 pixels high
const MAX_FIT_SCALE = 1.4;
const MAX_DETAILED_TERMS = 24;
const CHARACTER_WIDTH = 7.3; // in the drawing

const { names, inputs, outputs } = pageData;
const signalUnits = pageData.units.map(Rational.fromText);
const units = signalUnits.map((unit) => unit.toNumber());
const model = new CircuitModel(pageData.nodes, signalUnits);
const original = new CircuitModel(pageData.nodes, signalUnits);
const edits = new WeightEdits(model, original, pageData.template);
const { nodeBySignal } = model;
const inputSignals = inputs.flatMap(([, signals]) => signals);
const isLogic = pageData.fields === null;

const drawing = new DOMParser().parseFromString(pageData.drawing, "image/svg+xml").documentElement;
$("drawing").append(drawing);
const getSignal = (element) => Number(element.dataset.signal);
const signalElements = [...drawing.querySelectorAll("[data-signal]")];
const portUpdaters = []; // callbacks that update the port controls above the drawing
let selectedSignal = null;
let cycle = 0;

const formatDecimal = (value, digits = 6) =>
  String(Number(value.toPrecision(digits))).replace("-", "−");
const getRealValue = (signal) => Number(model.codes[signal]) * units[signal];
const getRealSum = (node) => Number(model.sums.get(node.signal)) * node.unit.toNumber();
const isLogicSignal = (signal) =>
  ["Neuron", "Register"].includes(nodeBySignal.get(signal)?.kind) ||
  (isLogic && !nodeBySignal.has(signal));

function formatSignal(signal) {
  if (isLogicSignal(signal) && pageData.bipolar) return model.codes[signal] ? "+1" : "−1";
  return formatDecimal(getRealValue(signal));
}

/** Format the sum and its comparison, such as "u = 0.4 > 0". */
function formatComparison(node) {
  const total = `u = ${formatDecimal(getRealSum(node))}`;
  if (node.kind !== "Neuron") return total;
  const signs = node.tie ? ["<", "≥"] : ["≤", ">"];
  return `${total} ${signs[Number(model.codes[node.signal])]} 0`;
}

/** Format the sum of `node` term by term. */
function formatSumTerms(node) {
  if (node?.kind === "Argmax") return `class ${pageData.classes[model.codes[node.signal]]}`;
  if (!node?.weights) return "";
  const terms = node.inputs.slice(0, MAX_DETAILED_TERMS).map((signal, index) => {
    const weight = model.getWeight(node, index + 1).toNumber();
    const x = formatDecimal(getRealValue(signal));
    return `${formatDecimal(weight)}·${x.startsWith("−") ? `(${x})` : x}`;
  });
  if (node.inputs.length > MAX_DETAILED_TERMS) terms.push("…");
  terms.push(formatDecimal(model.getWeight(node, 0).toNumber()));
  const sum = terms.join(" + ").replaceAll("+ −", "− ");
  const result = node.kind === "Neuron" ? `, so its output is ${formatSignal(node.signal)}` : "";
  return `${names[node.signal]}: u = ${sum}${formatComparison(node).slice(1)}${result}`;
}

function updateShape(shape, signal) {
  const node = nodeBySignal.get(signal);
  setText(shape.querySelector(".value"), shape.matches(".sum") ? "" : formatSignal(signal));
  if (shape.matches(".input") && isLogic) shape.ariaPressed = Boolean(model.codes[signal]);
  if (!shape.matches(".neuron, .sum") || !node.weights) return;
  setText(shape.querySelector(".total"), formatComparison(node));
  for (const label of shape.querySelectorAll("[data-slot]")) {
    const slot = Number(label.dataset.slot);
    label.classList.toggle("idle", slot > 0 && !model.codes[node.inputs[slot - 1]]);
  }
}

/** Write the weights that are or were edited into the drawing. */
function updateWeightLabels() {
  for (const label of drawing.querySelectorAll("[data-slot]")) {
    const [node, slot] = [
      nodeBySignal.get(getSignal(label.parentNode)),
      Number(label.dataset.slot),
    ];
    const isEdited = edits.isEdited(node, slot);
    if (!isEdited && !label.matches(".edited")) continue;
    const weight = model.getWeight(node, slot).toNumber();
    label.dataset.originalText ??= label.textContent;
    const editedText = (weight > 0 ? "+" : "") + formatDecimal(weight, 4);
    setText(label, isEdited ? editedText : label.dataset.originalText);
    label.classList.toggle("edited", isEdited);
    label.classList.toggle("negative", weight < 0);
    // Compress text that is wider than the box's column of weights.
    const maxWidth = label.getAttribute("x") - 3;
    if (label.textContent.length * CHARACTER_WIDTH <= maxWidth) label.removeAttribute("textLength");
    else populateElement(label, { textLength: maxWidth, lengthAdjust: "spacingAndGlyphs" });
  }
}

/** Update what depends on the inputs, the registers or the selection. */
function updatePage() {
  model.settle();
  original.applyInputs(inputSignals, model.readCodes(inputSignals));
  for (const element of signalElements) {
    const signal = getSignal(element);
    element.classList.toggle("on", isLogicSignal(signal) && model.codes[signal] === 1n);
    element.classList.toggle("selected", signal === selectedSignal);
    if (element.tagName === "g") updateShape(element, signal);
  }
  $("sum-details").textContent = formatSumTerms(nodeBySignal.get(selectedSignal));
  for (const updatePort of portUpdaters) updatePort();
  table.showCurrentRow(cycle);
  plane.showCurrentInputs();
}

/** Update what depends on the weights, and then the rest of the page. */
function showEdits() {
  editor.updateFields();
  updateWeightLabels();
  table.rebuildTruthTable();
  plane.draw(editor.node);
  showEditedSource(edits);
  updatePage();
}

/** Select `signal`, or nothing if it is null. The editor follows a selected neuron. */
function selectSignal(signal) {
  selectedSignal = signal;
  const node = nodeBySignal.get(signal);
  if (!node?.weightUnit) return;
  editor.showNode(node);
  editor.updateFields();
  plane.draw(node);
}

const table = new RowTable(edits, pageData, (row, codes) =>
  bindActivation(row, () => model.applyInputs(inputSignals, codes)),
);
const plane = new NetworkPlane(edits, pageData);
const editor = new WeightEditor(edits, names, {
  onChange: showEdits,
  onSelect: ({ signal }) => {
    selectSignal(signal);
    updatePage();
  },
});

// Controls.

const toggleInput = (signal) => (model.codes[signal] ^= 1n);

/** Run `action` and update the page when `element` is clicked or activated by key. */
function bindActivation(element, action) {
  const activate = (event) => {
    action(event);
    updatePage();
  };
  element.setAttribute("tabindex", 0);
  element.addEventListener("click", activate);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    activate(event);
  });
  return element;
}

function roundHalfToEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

/** Return the code of the raw `value`, and a notice if it is outside a range of `field`. */
function encodeReading(value, field, unit) {
  const nearest = roundHalfToEven((value - field.center) / field.scale / unit);
  const saturated = clamp(nearest, ...field.codes);
  if (field.saturates && saturated !== nearest) {
    const limit = formatDecimal(field.center + saturated * unit * field.scale);
    return [saturated, `the circuit saturates it at ${limit}`];
  }
  if (!field.span || value === clamp(value, ...field.span)) return [nearest, ""];
  const limits = field.span.map((limit) => formatDecimal(limit));
  const notice = `outside its training range, ${limits.join(" to ")}`;
  const caveat = saturated === nearest ? "" : "; without raw inputs, the circuit saturates it";
  return [nearest, notice + caveat];
}

function createNumberField([name, [signal]], index) {
  const field = pageData.fields[index];
  const value = Number(field.initial.toPrecision(6));
  const input = createHtml("input", { type: "number", step: "any", value });
  const notice = createHtml("li");
  const readInput = () => {
    const [code, text] = encodeReading(Number(input.value), field, units[signal]);
    if (!Number.isFinite(code)) return;
    model.codes[signal] = BigInt(code);
    setText(notice, text && `${name}: ${text}.`);
  };
  readInput();
  input.addEventListener("input", () => {
    readInput();
    updatePage();
  });
  $("notes").append(notice);
  return createHtml("label", {}, name, input);
}

/** Return an element that names the predicted class. */
function createClassReadout() {
  const [[, [signal]]] = outputs;
  const readout = createHtml("output");
  portUpdaters.push(() => setText(readout, `→ ${pageData.classes[model.codes[signal]]}`));
  return readout;
}

/** Create controls for all ports, for a drawing that is too large to show them at once. */
function createPortControls() {
  const createBitButton = (signal) => {
    const button = createHtml("button", { "aria-label": names[signal] });
    button.addEventListener("click", () => {
      toggleInput(signal);
      updatePage();
    });
    portUpdaters.push(() => {
      setText(button, String(model.codes[signal]));
      button.ariaPressed = Boolean(model.codes[signal]);
    });
    return button;
  };
  const createReadout = (signals) => {
    const output = createHtml("output");
    portUpdaters.push(() => setText(output, model.readCodes(signals).join("")));
    return output;
  };
  const createGroup = (name, ...parts) => createHtml("span", { class: "group" }, name, ...parts);
  return [
    ...inputs.map(([name, signals]) => createGroup(name, ...signals.map(createBitButton))),
    "→",
    ...outputs.map(([name, signals]) => createGroup(name, createReadout(signals))),
  ];
}

function setScale(scale) {
  const { width, height } = drawing.viewBox.baseVal;
  populateElement(drawing, { width: width * scale, height: height * scale });
}

const getScale = () => drawing.getAttribute("width") / drawing.viewBox.baseVal.width;

/** Return the scale at which both the width and the height of the drawing fit. */
function computeFitScale() {
  const { width, height } = drawing.viewBox.baseVal;
  const maxHeight = parseFloat(getComputedStyle($("drawing")).maxHeight);
  // offsetWidth includes a scrollbar, which disappears at this scale.
  const [widthScale, heightScale] = [
    ($("drawing").offsetWidth - 1) / width,
    (maxHeight - 1) / height,
  ];
  return Math.min(widthScale, heightScale, MAX_FIT_SCALE);
}

for (const shape of signalElements.filter((element) => element.tagName === "g")) {
  const signal = getSignal(shape);
  if (shape.matches(".input") && isLogic) {
    populateElement(shape, { role: "button", "aria-label": names[signal] });
    bindActivation(shape, () => toggleInput(signal));
  } else {
    bindActivation(shape, ({ target }) => {
      const { slot } = target.dataset;
      selectSignal(selectedSignal === signal && !slot ? null : signal);
      if (slot) editor.focusWeight(Number(slot));
    });
  }
}
if (!isLogic) {
  $("fields").append(...inputs.map(createNumberField));
  if (pageData.classes.join() !== "0,1") $("fields").append(createClassReadout());
}

$("step").addEventListener("click", () => {
  $("rows-body").lastChild?.removeAttribute("aria-current");
  for (const circuit of [model, original]) circuit.stepClock();
  cycle++;
  updatePage();
});
$("reset").addEventListener("click", () => {
  $("rows-body").replaceChildren();
  for (const circuit of [model, original]) circuit.reset();
  cycle = 0;
  updatePage();
});
$("zoom-out").addEventListener("click", () => setScale(getScale() / 1.25));
$("zoom-in").addEventListener("click", () => setScale(getScale() * 1.25));
$("zoom-fit").addEventListener("click", () => setScale(computeFitScale()));

$("title").textContent = pageData.title;
$("summary").textContent = pageData.summary;
const numericHint = pageData.scaled
  ? "Type raw readings, which are drawn scaled"
  : "Type the inputs";
const inputHint = isLogic ? "Click an input to toggle it" : numericHint;
const wiringHint = drawing.querySelector(".wire")
  ? ""
  : " Wires are omitted; each neuron lists its inputs.";
$("hint").textContent =
  `${inputHint}, and click a neuron to see its sum and edit its weights.${wiringHint}`;
$("clock").hidden = !model.registers.length;
if (pageData.initialCodes) model.applyInputs(inputSignals, pageData.initialCodes.map(BigInt));

function showEditsFromUrl() {
  edits.readUrl();
  showEdits();
}

urlState.subscribe(showEditsFromUrl);
showEditsFromUrl();
if (isLogic && computeFitScale() < MIN_INITIAL_SCALE) $("fields").append(...createPortControls());
setScale(Math.max(computeFitScale(), MIN_INITIAL_SCALE));
updatePage();
