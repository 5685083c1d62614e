// A text description of the cycle at the cursor.

// The reasons for which a traced weight can deviate from the update rule.
const DEVIATION_MESSAGES = {
  saturation: (names) => `Saturation limits ${names}.`,
  underflow: (names) => `The change to ${names} rounds to zero.`,
  rounding: (names) => `The change to ${names} is rounded.`,
};
const MAX_LISTED_WEIGHTS = 5;

function describeCycle(run) {
  const decision = run.readDecision();
  if (run.timeline.isCursorHidden) {
    const epoch = formatGrouped(run.epochTimeline.cursor);
    return `No cycle of epoch ${epoch} is on this page, only its statistics.`;
  }
  if (run.timeline.findGap()) return "This cycle is omitted from the page.";
  if (decision.y === null) return "The core has not decided a sample yet.";
  if (decision.isCurrent) {
    return [describeOutput, describeOutcome, describeDivergence]
      .map((describe) => describe(run, decision))
      .filter(Boolean)
      .join(" ");
  }
  return run.readValue("converged")
    ? "A whole epoch passed with no mistake, so the circuit signals that it has converged."
    : "No sample is decided in this cycle. The dashed boxes hold the latest decision.";
}

const formatEquation = (name, value) => `${name} = ${formatRounded(value)}`.replace("= ≈", "≈ ");

function describeOutput(run, { y }) {
  const u = run.readSum("real", y);
  const equation = formatEquation("u", u);
  const result = `so y = ${run.formatClass(y)}.`;
  if (!run.isBinary) return `Class ${y} has the highest sum, ${equation}, ${result}`;
  const tie = `a tie, which ${run.rule.tie ? "fires" : "does not fire"}`;
  return `The sum ${equation} is ${u > 0 ? "above 0" : u < 0 ? "below 0" : tie}, ${result}`;
}

function describeOutcome(run, decision) {
  const { target, rival, isMistake, isUpdate } = decision;
  const effect = isUpdate ? describeUpdate(run, decision) : "the weights are unchanged.";
  if (isMistake) return `A mistake: the target is ${run.formatClass(target)}, so ${effect}`;
  if (!run.rule.margin) return `That is the target, so ${effect}`;
  const u = run.readSum("real", target);
  // The circuit subtracts exactly, so remove the rounding error of the float subtraction.
  const lead = run.isBinary ? Math.abs(u) : +(u - run.readSum("real", rival)).toPrecision(12);
  return isUpdate
    ? `That is the target, but its lead, ${formatRounded(lead)}, is under the margin, so ${effect}`
    : `That is the target, and its lead, ${formatRounded(lead)}, meets the margin, so ${effect}`;
}

/** Describe the update. It is reported as applied only if the traced weights confirm that. */
function describeUpdate(run, { target, rival }) {
  if (run.network) return "the error is backpropagated, and the next pass updates the weights.";
  const updates = run.isBinary
    ? [{ neuron: 0, sign: target ? 1 : -1 }]
    : [
        { neuron: target, sign: 1 },
        { neuron: rival, sign: -1 },
      ];
  const action = run.isBinary
    ? `${target ? "added to" : "subtracted from"} the weights`
    : `added to the weights of class ${target} and subtracted from those of class ${rival}`;
  const timing = run.rule.isDeferred ? " in the core's next pass" : "";
  const endTime = run.findUpdateEndTime();
  const deviations =
    endTime === null ? [] : updates.flatMap((update) => findDeviations(run, update, endTime));
  if (endTime !== null && !deviations.length) {
    return `${run.updateFormula} ${timing ? "will be" : "is"} ${action}${timing}.`;
  }

  const sentences = Object.entries(DEVIATION_MESSAGES).map(([cause, formatMessage]) => {
    const names = deviations
      .filter((deviation) => deviation.cause === cause)
      .map(({ name }) => name);
    if (names.length > MAX_LISTED_WEIGHTS) {
      const omittedNames = names.splice(MAX_LISTED_WEIGHTS - 1);
      names.push(`${omittedNames.length} more`);
    }
    return names.length ? ` ${formatMessage(formatList(names))}` : "";
  });
  return `by the rule ${run.updateFormula} should be ${action}${timing}.${sentences.join("")}`;
}

/** Return the weights of `neuron` that do not change by `sign·η·x` from the cursor to `endTime`. */
function findDeviations(run, { neuron, sign }, endTime) {
  const { limits, learnsBias, classWeights } = run.rule;
  const rate = run.rule.rate * (classWeights[run.readDecision().target] ?? 1);
  const oldWeights = run.readWeights("real", neuron);
  const newWeights = run.readWeights("real", neuron, endTime);
  const isClose = (left, right, scale) => Math.abs(left - right) <= 1e-12 * Math.abs(scale);
  return run.readFeatures().flatMap((x, index) => {
    if (x === null || (index === 0 && !learnsBias)) return [];
    const [previous, actual] = [oldWeights[index], newWeights[index]];
    const expected = previous + sign * rate * x;
    if (isClose(expected, actual, Math.abs(previous) + rate * Math.abs(x))) return [];
    const limit = sign * x > 0 ? limits[1] : limits[0];
    const name = run.terms[index].label + (run.isBinary ? "" : ` of class ${neuron}`);
    if (isClose(actual, limit, limit)) return [{ name, cause: "saturation" }];
    return [{ name, cause: previous === actual ? "underflow" : "rounding" }];
  });
}

function describeDivergence(run, { y, target, rival }) {
  if (run.timeline.cursor !== run.timeline.markerTime) return "";
  const floatY = run.readValue("float.y");
  if (!run.isBinary) {
    const formatSide = (output, rivalClass) =>
      `y = ${run.formatClass(output)} with the rival ${run.formatClass(rivalClass)}`;
    const floatRival = run.findRival("float", target);
    const floatSide = formatSide(floatY, floatRival);
    const sides = `the circuit gets ${formatSide(y, rival)}, and the float reference ${floatSide}`;
    const isSameDecision = floatY === y && floatRival === rival;
    return `The two diverge here: ${sides}${isSameDecision ? ", but only one updates" : ""}.`;
  }
  if (floatY === y) return "The float reference diverges here: its update decision differs.";
  return `The float reference gets ${formatEquation("u", run.readSum("float"))}, and diverges.`;
}
