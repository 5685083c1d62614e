// Writes the edited circuit as a DESIGN for the command line. See edited_design.py.

/** Format the weighted sum of `node` for a .net file, whose logic levels are always 0 and 1. */
function formatNetSum(model, node, names) {
  let [bias, ...weights] = model.getWeights(node);
  weights = weights.map((weight, index) => {
    const isBipolarLevel = model.nodeBySignal.get(node.inputs[index])?.kind === "Sum";
    if (!isBipolarLevel) return weight;
    bias = bias.add(weight.scale(-1));
    return weight.scale(2);
  });
  const terms = node.inputs.map((signal, index) => `${weights[index]}*${names[signal]}`);
  return [...terms, bias].join(" + ").replaceAll("+ -", "- ");
}

function formatNetFile(model, { names, inputs, outputs }) {
  const lines = inputs.length ? [`input ${inputs.join(", ")}`] : [];
  lines.push(`output ${outputs.map(([name]) => name).join(", ")}`);
  for (const node of model.nodes) {
    const name = names[node.signal];
    if (node.kind === "Register") lines.push(`${name} = delay(${names[node.inputs[0]]})`);
    if (node.kind === "Neuron") {
      lines.push(`${name} = ${formatNetSum(model, node, names)} ${node.tie ? ">=" : ">"} 0`);
    }
  }
  for (const [name, driver] of outputs) if (name !== driver) lines.push(`${name} = ${driver}`);
  return `${lines.join("\n")}\n`;
}

/** Return the model file with the edited codes. Raw JSON keeps integers of over 53 bits exact. */
function formatModelFile(edits) {
  const { text, paths } = edits.template;
  const file = JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" ? JSON.rawJSON(source) : value,
  );
  for (const { node, slot, value } of edits.values.values()) {
    const [biasPath, weightsPath] = paths[node.signal];
    const path = slot ? [...weightsPath, slot - 1] : biasPath;
    const parent = path.slice(0, -1).reduce((item, key) => item[key], file);
    parent[path.at(-1)] = JSON.rawJSON(String(value.divide(edits.getUnit(node, slot))));
  }
  return JSON.stringify(file);
}

function formatNeuronOptions({ model, nodes: [node] }) {
  const [bias, ...weights] = model.getWeights(node);
  return `--weights=${weights.join(",")} --bias=${bias}${node.tie ? " --tie 1" : ""}`;
}

/** Show the commands that simulate and export the edited circuit, and any file that they read. */
function showEditedSource(edits) {
  const { model, template, values } = edits;
  $("source").hidden = !values.size;
  if (!values.size) return;
  const fileName = { net: "edited.net", model: "edited.json" }[template.kind];
  const design = [fileName ?? formatNeuronOptions(edits), ...(template.flags ?? [])].join(" ");
  setText($("commands"), `perceptron-sim gate ${design}\nperceptron-sim export ${design} -o rtl`);
  setText($("net-text"), template.kind === "net" ? formatNetFile(model, template) : "");
  $("download").hidden = !fileName;
  setText($("download"), `Download ${fileName}`);
  $("download").onclick = () => {
    const text = template.kind === "net" ? $("net-text").textContent : formatModelFile(edits);
    const href = `data:application/octet-stream,${encodeURIComponent(text)}`;
    createHtml("a", { href, download: fileName }).click();
  };
}
