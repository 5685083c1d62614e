// The circuit's integer model. Signals are identified by index, and 0 and 1 are the constants.

function clipCode(code, low, high) {
  if (low !== null && code < BigInt(low)) return BigInt(low);
  return high !== null && code > BigInt(high) ? BigInt(high) : code;
}

/** The code of each kind of node without weights, from the codes `x` of its inputs. */
const NODE_FUNCTIONS = {
  Product: (node, x) => x[0] * x[1],
  Requantize: (node, x) => clipCode(x[0] >> BigInt(node.shift), node.low, node.high),
  Clip: (node, x) => clipCode(x[0], node.low, node.high),
  Lookup: (node, x) =>
    BigInt(node.entries[clamp(Number(x[0] - BigInt(node.first_code)), 0, node.entries.length - 1)]),
  Argmax: (node, x) => BigInt(x.indexOf(x.reduce((a, b) => (b > a ? b : a)))),
  RangeCheck: (node, x) =>
    BigInt(x.some((code, index) => code !== clipCode(code, ...node.bounds[index]))),
};

class CircuitModel {
  /** `signalUnits` holds the value of code 1 on each signal, as a `Rational`. */
  constructor(nodes, signalUnits) {
    this.signalUnits = signalUnits;
    this.codes = new Array(signalUnits.length).fill(0n);
    this.codes[1] = 1n;
    this.sums = new Map();
    this.nodes = nodes.map((node) => {
      if (!node.weights) return node;
      const [weights, bias] = [node.weights.map(BigInt), BigInt(node.bias)];
      const unit = Rational.fromText(node.unit);
      return { ...node, weights, bias, unit, originalUnit: unit };
    });
    this.nodeBySignal = new Map(this.nodes.map((node) => [node.signal, node]));
    this.registers = this.nodes.filter((node) => node.kind === "Register");
  }

  /** Return the exact real weight in `slot` of `node`. Slot 0 is the bias. */
  getWeight(node, slot) {
    if (slot === 0) return node.unit.scale(node.bias);
    return node.unit.scale(node.weights[slot - 1]).divide(this.signalUnits[node.inputs[slot - 1]]);
  }

  /** Return the real bias and weights of `node`. */
  getWeights(node) {
    return Array.from({ length: node.inputs.length + 1 }, (_, slot) => this.getWeight(node, slot));
  }

  /**
   * Set the real bias and weights of `node`, and subdivide its sum's unit until they are integers.
   *
   * Other nodes read the code of a Sum, so its `values` must be representable in the original unit.
   */
  setWeights(node, values) {
    const codes = values.map((value, slot) => {
      const term = slot ? value.multiply(this.signalUnits[node.inputs[slot - 1]]) : value;
      return term.divide(node.originalUnit);
    });
    const multiple = codes.reduce(
      (lcm, { denominator }) => (lcm * denominator) / computeGcd(lcm, denominator),
      1n,
    );
    [node.bias, ...node.weights] = codes.map((code) => code.scale(multiple).numerator);
    node.unit = node.originalUnit.divide(new Rational(multiple));
  }

  /** Evaluate every signal from the inputs and the registers. */
  settle() {
    for (const node of this.nodes) {
      if (node.kind !== "Register") this.codes[node.signal] = this.evaluateNode(node);
    }
  }

  evaluateNode(node) {
    const x = node.inputs.map((signal) => this.codes[signal]);
    if (node.kind in NODE_FUNCTIONS) return NODE_FUNCTIONS[node.kind](node, x);
    const u = x.reduce((sum, code, index) => sum + code * node.weights[index], node.bias);
    this.sums.set(node.signal, u);
    return node.kind === "Sum" ? u : BigInt(u > 0n || (u === 0n && node.tie));
  }

  /** Set the input `signals` to `codes`, and evaluate the circuit. */
  applyInputs(signals, codes) {
    signals.forEach((signal, index) => (this.codes[signal] = codes[index]));
    this.settle();
  }

  readCodes(signals) {
    return signals.map((signal) => this.codes[signal]);
  }

  /** Apply a rising clock edge: all registers load their inputs simultaneously. */
  stepClock() {
    const next = this.registers.map((register) => this.codes[register.inputs[0]]);
    this.registers.forEach((register, index) => (this.codes[register.signal] = next[index]));
  }

  reset() {
    for (const register of this.registers) this.codes[register.signal] = 0n;
  }
}
