/** One training run of a report: its settings, and typed access to its tracks. */
class TrainingRun {
  /** Decode one run of the data that report_page.py builds. */
  static async fromData(data) {
    const run = Object.assign(new TrainingRun(), data);
    run.timeline = await Timeline.fromData(data.waveform);
    run.epochTimeline = await Timeline.fromData(data.epochs);
    if (run.plane) Object.assign(run.plane, (await unpackChunks([run.plane.chunk]).next()).value);
    run.notes = [...data.notes, ...data.waveform.notes, ...data.epochs.notes];

    const { timeline, divergence, terms } = run;
    run.trackByPath = new Map(
      timeline.tracks.map((track) => [track.path.replace(/^\w+\./, ""), track]),
    );
    const labelByWeight = new Map(terms.map(({ weight, label }) => [weight, label]));
    for (const track of timeline.tracks) track.name = labelByWeight.get(track.name) ?? track.name;
    if (Number.isInteger(divergence?.cycle))
      timeline.markerTime = timeline.toTime(divergence.cycle);
    run.indexDecisions();
    return run;
  }

  /** List the times of all decisions, mistakes and updates, and of each epoch's first decision. */
  indexDecisions() {
    const { times, values } = this.getTrack("codes.decide");
    const { start, stop } = this.timeline;
    const period = this.timeline.getCycleStart(start, 1) - start;
    this.decisionTimes = [];
    values.forEach((level, index) => {
      if (level !== 1) return;
      const pulseEnd = times[index + 1] ?? stop;
      for (let time = times[index]; time < pulseEnd; time += period) this.decisionTimes.push(time);
    });
    const [y, target, update, epoch] = ["y", "target", "update", "epoch"].map((name) => {
      const track = this.getTrack(`codes.${name}`);
      const indices = findLatestIndices(track.times, this.decisionTimes);
      return COLUMN_OPERATIONS.take([track.values, indices]);
    });
    this.mistakeTimes = this.decisionTimes.filter((_, index) => y[index] !== target[index]);
    this.updateTimes = this.decisionTimes.filter((_, index) => update[index]);
    const isEpochStart = (_, index) => epoch[index] !== epoch[index - 1];
    this.epochStartTimes = this.decisionTimes.filter(isEpochStart);
    this.epochNumbers = epoch.filter(isEpochStart);
  }

  /** A binary classifier has one neuron. Otherwise there is one neuron per class. */
  get isBinary() {
    return this.classes.length === 2;
  }

  /** The change of a weight in an update, as a formula. c is the weight of the target class. */
  get updateFormula() {
    return this.rule.classWeights.length ? "η·c·x" : "η·x";
  }

  /** Return the track at `path`, which is relative to the top scope. */
  getTrack(path) {
    return this.trackByPath.get(path);
  }

  /** Return the track `name` of `neuron`, where `scope` is "real" (the circuit) or "float". */
  getNeuronTrack(scope, neuron, name) {
    return this.getTrack(this.isBinary ? `${scope}.${name}` : `${scope}.class${neuron}.${name}`);
  }

  /** Return the value of the track `path` at the cursor, or null if it is missing. */
  readValue(path) {
    return this.getTrack(path)?.getNumberAt(this.timeline.readTime) ?? null;
  }

  readSum(scope, neuron) {
    return this.getNeuronTrack(scope, neuron, "u")?.getNumberAt(this.timeline.readTime) ?? null;
  }

  /** Return the bias and the traced weights of `neuron` at `time`. */
  readWeights(scope, neuron, time = this.timeline.readTime) {
    return this.terms.map(({ weight }) =>
      this.getNeuronTrack(scope, neuron, weight).getNumberAt(time),
    );
  }

  /** Return the bias and the traced weights of each traced neuron of a network's `layer`. */
  readLayerWeights(scope, { scopes, tracedSlots }, time = this.timeline.readTime) {
    return scopes.map((neuronScope) =>
      Array.from({ length: tracedSlots }, (_, slot) =>
        this.getTrack(`${scope}.${neuronScope}${slot ? `w${slot}` : "b"}`).getNumberAt(time),
      ),
    );
  }

  /** Return the weights of all layers as `layers[layer][neuron][slot]`, where slot 0 is the bias. */
  readLayers(scope, time = this.timeline.readTime) {
    if (this.network) {
      return this.network.layers.map((layer) => this.readLayerWeights(scope, layer, time));
    }
    const neurons = this.isBinary ? [0] : [...this.classes.keys()];
    return [neurons.map((neuron) => this.readWeights(scope, neuron, time))];
  }

  /**
   * Return the inputs, each hidden layer's activations and the output sums of the latest decision.
   *
   * A hidden layer is empty unless all the inputs and weights that it depends on are traced.
   */
  computeNetworkValues() {
    const { inputs, inputSlope, inputOffset, layers } = this.network;
    const time = this.decisionTimes[bisectRight(this.decisionTimes, this.timeline.cursor) - 1];
    const x = inputs.map((_, index) => this.readValue(`real.x${index + 1}`));
    const values = [x.includes(null) ? [] : x.map((value) => inputSlope * value + inputOffset)];
    const isKnown =
      time !== undefined &&
      this.getTrack("codes.step").getNumberAt(time) === this.readValue("codes.step");
    for (const layer of layers.slice(0, -1)) {
      const operands = [1, ...values.at(-1)].map((value) => [value]);
      const isTraced = isKnown && Math.min(operands.length, layer.tracedSlots) > layer.fanIn;
      const weights = isTraced ? this.readLayerWeights("real", layer, time) : [];
      values.push(computeActivations(operands, weights, this.network, true).map(([h]) => h));
    }
    return [...values, layers.at(-1).scopes.map((_, neuron) => this.readSum("real", neuron))];
  }

  /** Return the feature that each weight multiplies, or null for one that is not traced. */
  readFeatures() {
    return this.terms.map(({ source }) => (source ? this.readValue(source) : 1));
  }

  /** Return the latest decision. Its values are null before the first decision and in a gap. */
  readDecision() {
    const [y, target, rival] = ["y", "target", "rival"].map((name) =>
      this.readValue(`codes.${name}`),
    );
    const isCurrent = this.readValue("codes.decide") === 1;
    const isUpdate = isCurrent && this.readValue("codes.update") === 1;
    return { y, target, rival, isCurrent, isUpdate, isMistake: isCurrent && y !== target };
  }

  /** Return the time by which the update at the cursor is applied, or null if that is omitted. */
  findUpdateEndTime() {
    const { cursor, stop, gaps } = this.timeline;
    // After the last decision of a run, the core applies a deferred update before it stops.
    const endTime = this.isTracedToEnd ? this.timeline.getCycleStart(stop, -1) : undefined;
    const time = this.rule.isDeferred
      ? (this.decisionTimes[bisectRight(this.decisionTimes, cursor)] ?? endTime)
      : this.timeline.getCycleStart(cursor, 1);
    const isOnPage =
      time < stop && !gaps.some(([gapStart]) => cursor < gapStart && gapStart <= time);
    return isOnPage ? time : null;
  }

  /** Return when the weights next change: at the end of a decided update, or else in one cycle. */
  findNextWeightsTime() {
    const endTime = this.readDecision().isUpdate ? this.findUpdateEndTime() : null;
    return endTime ?? this.timeline.getCycleStart(this.timeline.cursor, 1);
  }

  /** Return the class other than `target` with the highest sum in `scope`. */
  findRival(scope, target) {
    const rivals = [...this.classes.keys()].filter((neuron) => neuron !== target);
    return rivals.reduce((a, b) => (this.readSum(scope, b) > this.readSum(scope, a) ? b : a));
  }

  /** Format a value of `y` or `target` as a logic level, or as a class index. */
  formatLevel(classIndex) {
    return this.bipolar && this.isBinary ? (classIndex ? "+1" : "-1") : String(classIndex);
  }

  /** Format the level, followed by the class name if that differs from it. */
  formatClass(classIndex) {
    const [level, name] = [this.formatLevel(classIndex), this.classes[classIndex]];
    return [level, String(classIndex)].includes(name) ? level : `${level} (${name})`;
  }
}
