// The truth table or a clocked circuit's latest cycles, with marks on rows that an edit changes.

const MAX_TABLE_INPUTS = 6; // with more inputs, only changed rows are listed
const MAX_TABLE_COLUMNS = 16;
const MAX_LISTED_ROWS = 24;
const MAX_COMPARED_PRODUCTS = 1e6; // rows × weights, evaluated after each edit

class RowTable {
  /** `bindRow(element, codes)` makes a row apply its input `codes` when it is activated. */
  constructor({ model, original, values }, { inputs, outputs, fields }, bindRow) {
    Object.assign(this, { model, original, edits: values, inputs, outputs, bindRow });
    this.inputSignals = inputs.flatMap(([, signals]) => signals);
    this.outputSignals = outputs.flatMap(([, signals]) => signals);
    this.hasClock = model.registers.length > 0;
    this.rowCount = 2 ** this.inputSignals.length;
    const weightCount = model.nodes.reduce((count, node) => count + node.inputs.length, 1);
    this.isComplete = this.inputSignals.length <= MAX_TABLE_INPUTS;
    this.isComparable =
      fields === null &&
      !this.hasClock &&
      (this.isComplete || this.rowCount * weightCount <= MAX_COMPARED_PRODUCTS);
    this.isDrawable = fields === null && inputs.length + outputs.length <= MAX_TABLE_COLUMNS;
    const headers = [...inputs, ...outputs].map(([name]) => name);
    $("rows-head").append(this.createRow("th", this.hasClock ? ["cycle"] : [], headers));
    $("rows-title").textContent = this.hasClock ? "Clock cycles" : "Truth table";
    $("rows").hidden = !(this.hasClock && this.isDrawable);
  }

  createRow(tag, leadingCells, portCells) {
    const cells = portCells.map((text, index) =>
      createHtml(tag, index === this.inputs.length ? { class: "first-output" } : {}, text),
    );
    return createHtml("tr", {}, ...leadingCells.map((text) => createHtml(tag, {}, text)), ...cells);
  }

  /** Return whether the edited and the original circuit differ in their present outputs. */
  hasChangedOutputs() {
    return this.outputSignals.some((x) => this.model.codes[x] !== this.original.codes[x]);
  }

  /** Create the row of the present signals, with the original outputs if they differ. */
  createValueRow(...leadingCells) {
    const formatPorts = (model, ports) =>
      ports.map(([, signals]) => model.readCodes(signals).join(""));
    const cells = formatPorts(this.model, [...this.inputs, ...this.outputs]);
    const row = this.createRow("td", leadingCells, cells);
    row.dataset.inputs = this.model.readCodes(this.inputSignals).join("");
    if (this.hasChangedOutputs()) {
      row.classList.add("changed");
      row.append(createHtml("td", {}, `was ${formatPorts(this.original, this.outputs).join(" ")}`));
    }
    return row;
  }

  /** Evaluate all rows of both circuits, and list them or the changed ones. */
  rebuildTruthTable() {
    if (!this.isComparable) return;
    const { model, original, inputSignals } = this;
    const presentCodes = model.readCodes(inputSignals);
    const rowCount = this.isComplete || this.edits.size ? this.rowCount : 0;
    const rows = [];
    this.changedCount = 0;
    for (let row = 0; row < rowCount; row++) {
      const codes = inputSignals.map((_, bit) => BigInt((row >> bit) & 1)).reverse();
      for (const circuit of [model, original]) circuit.applyInputs(inputSignals, codes);
      const isChanged = this.hasChangedOutputs();
      if (isChanged) this.changedCount++;
      if (this.isComplete || (isChanged && rows.length < MAX_LISTED_ROWS)) {
        rows.push(this.bindRow(this.createValueRow(), codes));
      }
    }
    model.applyInputs(inputSignals, presentCodes);
    $("rows-body").replaceChildren(...rows);
    $("rows").hidden = !this.isDrawable || !rows.length;
    if (this.isComplete) return;
    const isTruncated = rows.length < this.changedCount;
    setText(
      $("rows-title"),
      isTruncated ? `The first ${rows.length} changed rows` : "Changed rows",
    );
  }

  /** Return a sentence that compares the edited circuit with the original. */
  describeChanges() {
    if (!this.edits.size) return "";
    if (!this.isComparable) {
      const relation = this.hasChangedOutputs() ? "differs from" : "equals";
      return `The present output ${relation} that of the original circuit.`;
    }
    if (!this.changedCount) return "The function is the same as the original.";
    const verb = this.changedCount === 1 ? "differs" : "differ";
    return `${this.changedCount} of ${this.rowCount} rows ${verb} from the original function.`;
  }

  showCurrentRow(cycle) {
    setText($("changes"), this.describeChanges());
    const body = $("rows-body");
    if (!this.hasClock) {
      const presentInputs = this.model.readCodes(this.inputSignals).join("");
      for (const row of body.rows) row.ariaCurrent = row.dataset.inputs === presentInputs;
    } else if (this.isDrawable) {
      body.querySelector('[aria-current="true"]')?.remove();
      body.append(populateElement(this.createValueRow(String(cycle)), { "aria-current": true }));
      if (body.rows.length > MAX_LISTED_ROWS) body.rows[0].remove();
    }
  }
}
