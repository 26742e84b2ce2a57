// IF, Filter and Switch: the outputs by which an item leaves.
const { parameters } = job;
const { role, version } = job.node;

function isTrue() {
  if (version >= 2) return passes(parameters.conditions);
  const rules = Object.entries(parameters.conditions ?? {}).flatMap(([type, rows]) => rows.map((row) => [type, row, row]));
  const needsOne = parameters.combineOperation === "any" || parameters.combineConditions === "OR";
  return rules[needsOne ? "some" : "every"]((rule) => meetsRule(...rule));
}

function switched() {
  if (parameters.mode === "expression") return [Number(read(parameters, "output", 0))];
  if (version < 3) {
    const rules = parameters.rules?.rules ?? [];
    const index = rules.findIndex((rule) => meetsRule(parameters.dataType ?? "number", parameters, rule));
    if (index >= 0) return [version < 2 ? read(rules[index], "output", 0) : index];
    return [read(parameters, "fallbackOutput", -1)].filter((output) => output >= 0);
  }
  const { allMatchingOutputs, fallbackOutput = "none" } = parameters.options ?? {};
  const rules = parameters.rules?.values ?? [];
  const outputs = [];
  for (const [index, rule] of rules.entries()) {
    if ((allMatchingOutputs || !outputs.length) && passes(rule.conditions)) outputs.push(index);
  }
  if (outputs.length || fallbackOutput === "none") return outputs;
  return [fallbackOutput === "extra" ? rules.length : Number(fallbackOutput)];
}

// Where the node is set to go on, a condition that fails is false.
function isTrueOrStops() {
  try {
    return isTrue();
  } catch (error) {
    if (job.onError === "stop" || version < 2) throw error;
    return false;
  }
}

function main() {
  return forEachItem(() => {
    const outputs = role === "switch" ? switched() : isTrueOrStops() ? [0] : role === "if" ? [1] : [];
    return outputs.map((output) => {
      if (!Number.isInteger(output) || output < 0 || output >= job.node.outputs) throw new Refusal(`it has no output ${output}`);
      return { json: job.items[current], output };
    });
  });
}
