// For each item, the inputs that a node maps for a sub-workflow, as the types that it declares.
function main() {
  const { value, schema = [], attemptToConvertTypes, convertFieldsToString } = job.mapping;
  const fromAi = (name, _description, _type, usual) => job.fromAi[name] ?? usual;
  for (const name of job.fromAi ? ["$fromAI", "$fromAi", "$fromai"] : []) provide(globalThis, name, () => fromAi);
  const typed = ([name, given]) => {
    const type = schema.find((entry) => entry.id === name)?.type;
    if (type === "string" && (job.fromAi || !convertFieldsToString)) return [name, given];
    return [name, converted(given, type, `the input \`${name}\``, !job.fromAi && !attemptToConvertTypes)];
  };
  return job.indexes.map((index) => {
    current = index;
    return Object.entries(resolve(value ?? {})).map(typed).map(([name, given]) => (given === undefined ? [name] : [name, given]));
  });
}
