// The user's edits to the weights, which the URL stores as `w=SIGNAL.SLOT_VALUE`.

const MAX_EDITED_MAGNITUDE = 1e9; // with the next limit, keeps a code within 64 bits
const MAX_EDITED_DENOMINATOR = 10n ** 9n;

/** Applies edits to `model`, and compares it with the unedited `original`. Slot 0 is the bias. */
class WeightEdits {
  /** `template` is the data of edited_design.py. */
  constructor(model, original, template) {
    Object.assign(this, { model, original, template });
    this.nodes = model.nodes.filter((node) => node.weightUnit);
    this.values = new Map(); // by "signal.slot"
  }

  getOriginalWeight({ signal }, slot) {
    return this.original.getWeight(this.original.nodeBySignal.get(signal), slot);
  }

  isEdited({ signal }, slot) {
    return this.values.has(`${signal}.${slot}`);
  }

  /** Return the unit that the weight must be a multiple of, or null if any value is exact. */
  getUnit(node, slot) {
    if (this.template.kind !== "model") return null;
    return slot ? Rational.fromText(node.weightUnit) : node.originalUnit;
  }

  /** Set a weight to the number in `text`. Returns the cause if it is rejected, and otherwise "". */
  setWeight(node, slot, text) {
    let value = Rational.fromText(text);
    if (!value) return "Type a number such as -0.5 or 1/3.";
    const unit = this.getUnit(node, slot);
    if (unit) value = value.roundTo(unit);
    const isOriginal = value.equals(this.getOriginalWeight(node, slot));
    const isTooPrecise = !unit && value.denominator > MAX_EDITED_DENOMINATOR;
    if (!isOriginal && (isTooPrecise || !(Math.abs(value.toNumber()) <= MAX_EDITED_MAGNITUDE))) {
      return "A weight has at most 9 digits on each side of the decimal point.";
    }
    for (const target of this.findNodesSharingWeights(node)) {
      this.model.setWeights(target, this.model.getWeights(target).with(slot, value));
      if (isOriginal) this.values.delete(`${target.signal}.${slot}`);
      else this.values.set(`${target.signal}.${slot}`, { node: target, slot, value });
    }
    return "";
  }

  /** A dense layer on a matrix has a node for each row, and all of them use the same weights. */
  findNodesSharingWeights(node) {
    const { paths } = this.template;
    if (!paths) return [node];
    const key = String(paths[node.signal]);
    return this.nodes.filter(({ signal }) => String(paths[signal]) === key);
  }

  reset() {
    for (const { node, slot } of [...this.values.values()]) {
      this.setWeight(node, slot, String(this.getOriginalWeight(node, slot)));
    }
  }

  writeUrl() {
    urlState.setValues({ w: [...this.values].map(([key, { value }]) => `${key}_${value}`) });
  }

  /** Replace the edits with those in the URL. Invalid entries are ignored. */
  readUrl() {
    this.reset();
    for (const entry of urlState.parameters.getAll("w")) {
      const [, signal, slot, text] = /^(\d+)\.(\d+)_(.+)$/.exec(entry) ?? [];
      const node = this.model.nodeBySignal.get(Number(signal));
      if (node?.weightUnit && slot <= node.inputs.length) this.setWeight(node, Number(slot), text);
    }
  }
}
