// The panel that edits one neuron's weights, each by a text field, two buttons and a slider.

const SLIDER_RANGE_FACTOR = 2; // times the neuron's largest original weight

class WeightEditor {
  /** `onChange` is called after each edit, and `onSelect` with each node chosen from the list. */
  constructor(edits, names, { onChange, onSelect }) {
    Object.assign(this, { edits, names, onChange, node: null, rows: [] });
    $("editor").hidden = !edits.nodes.length;
    $("edited-neuron").append(
      ...edits.nodes.map(({ signal }) => createHtml("option", { value: signal }, names[signal])),
    );
    $("edited-neuron").onchange = ({ target }) => onSelect(edits.nodes[target.selectedIndex]);
    $("reset-weights").onclick = () => {
      edits.reset();
      this.commitEdit("");
    };
    if (edits.nodes.length) this.showNode(edits.nodes.at(-1));
  }

  showNode(node) {
    if (node === this.node) return;
    this.node = node;
    $("edited-neuron").value = node.signal;
    const slots = [...node.inputs.keys()].map((index) => index + 1).concat(0);
    const magnitudes = slots.map((slot) => this.edits.getOriginalWeight(node, slot).toNumber());
    const maxMagnitude = Math.max(...magnitudes.map(Math.abs)) || 1;
    const unit = this.edits.getUnit(node, 1);
    let step = Rational.fromText(`1e${Math.floor(Math.log10(maxMagnitude / 2))}`);
    if (unit) step = step.toNumber() > unit.toNumber() ? step.roundTo(unit) : unit;
    const stepCount = Math.ceil((SLIDER_RANGE_FACTOR * maxMagnitude) / step.toNumber());
    this.rows = slots.map((slot) => this.createRow(slot, step, stepCount));
    $("weight-rows").replaceChildren(...this.rows.map(({ element }) => element));
    setText($("weight-error"), "");
    const unitText =
      unit && `Weights are rounded to multiples of ${formatDecimal(unit.toNumber())}.`;
    setText($("weight-unit"), unitText ?? "");
  }

  createRow(slot, step, stepCount) {
    const { node, edits } = this;
    const name = slot ? this.names[node.inputs[slot - 1]] : "bias";
    const label = slot ? `weight of ${name}` : name;
    const setWeight = (value) => this.commitEdit(edits.setWeight(node, slot, String(value)));
    const addSteps = (count) => setWeight(edits.model.getWeight(node, slot).add(step.scale(count)));

    const field = createHtml("input", { type: "text", autocomplete: "off", "aria-label": label });
    // While the user types, apply valid text but leave the field as it is.
    field.oninput = () => edits.setWeight(node, slot, field.value) || this.commitEdit("", field);
    field.onchange = () => setWeight(field.value);
    field.onkeydown = (event) => {
      const count = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!count) return;
      event.preventDefault();
      addSteps(count);
    };
    const [decrement, increment] = [
      ["−", "Decrease", -1],
      ["+", "Increase", 1],
    ].map(([symbol, verb, count]) => {
      const attributes = { "aria-label": `${verb} the ${label}`, tabindex: -1 };
      return Object.assign(createHtml("button", attributes, symbol), {
        onclick: () => addSteps(count),
      });
    });
    const slider = createHtml("input", {
      type: "range",
      min: -stepCount,
      max: stepCount,
      tabindex: -1,
      "aria-label": label,
    });
    slider.oninput = () => setWeight(step.scale(slider.value));
    const caption = createHtml("span", { title: name }, name);
    const parts = [caption, decrement, field, increment, slider];
    const element = createHtml("div", { "data-slot": slot }, ...parts);
    return { element, field, slider, slot, step };
  }

  /** Show `error`, and propagate the edits. `activeField` keeps the text that is being typed. */
  commitEdit(error, activeField = null) {
    setText($("weight-error"), error);
    this.edits.writeUrl();
    this.activeField = activeField;
    this.onChange();
    this.activeField = null;
  }

  focusWeight(slot) {
    const { field } = this.rows.find((row) => row.slot === slot);
    field.focus();
    field.select();
  }

  updateFields() {
    for (const { element, field, slider, slot, step } of this.rows) {
      const value = this.edits.model.getWeight(this.node, slot);
      if (field !== this.activeField) field.value = value;
      slider.value = Math.round(value.divide(step).toNumber());
      element.classList.toggle("edited", this.edits.isEdited(this.node, slot));
    }
    $("reset-weights").ariaDisabled = !this.edits.values.size;
  }
}
