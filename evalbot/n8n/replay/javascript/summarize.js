// Summarize: figures for all the items, or for each group of them.
const isLists = job.node.role === "itemLists";
const onlyNumbers = (values) => values.filter((value) => typeof value === "number");
const total = (values) => onlyNumbers(values).reduce((all, value) => all + value, 0);
const extreme = (wins) => (values) => values.filter((value) => !isBlank(value)).reduce((best, value) => (best === null || wins(value, best) ? value : best), null);
const asKey = (name) => name.replace(/["[\]]/g, "").replace(/[ .]/g, "_");

function concatenated(values, { separateBy = ",", customSeparator = "" }) {
  const texts = values.map((value) => (typeof value === "object" ? JSON.stringify(value) : String(value)));
  return texts.join(separateBy === "other" ? customSeparator : separateBy);
}

// Each with the word that its field's name starts with.
const AGGREGATIONS = {
  append: ["appended", (values) => values],
  average: ["average", (values) => total(values) / onlyNumbers(values).length],
  concatenate: ["concatenated", concatenated],
  count: ["count", (values) => values.length],
  countUnique: ["unique_count", (values) => new Set(values).size],
  max: ["max", extreme((value, best) => value > best)],
  min: ["min", extreme((value, best) => value < best)],
  sum: ["sum", total],
};

function figures(items, rows, isPlain) {
  const named = rows.map((row) => {
    const { aggregation = "count", field = "" } = row;
    const [word, calculate] = chosen(AGGREGATIONS, aggregation, "aggregation");
    const keepsBlanks = row.includeEmpty && !(isLists && aggregation.startsWith("count"));
    const values = items.map(({ json }) => fieldOf(json, field, isPlain)).filter((value) => keepsBlanks || !isBlank(value));
    return [asKey(`${word}_${field}`), calculate(values, row)];
  });
  return Object.fromEntries(named);
}

function groupsOf(items, name, options) {
  const groups = new Map();
  for (const item of items) {
    let key = fieldOf(item.json, name, options.disableDotNotation);
    if (isNested(key) || (isLists && key === null)) key = JSON.stringify(key);
    if (!isLists && job.node.version === 1) key = String(key);
    if (options.skipEmptySplitFields && !key && key !== 0) continue;
    if (isLists) key = String(key);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  // Item Lists keeps them in an object, which puts whole numbers first.
  return isLists ? Object.entries(Object.fromEntries(groups)) : [...groups];
}

function main() {
  const { fieldsToSummarize, fieldsToSplitBy, options = {} } = resolve(job.parameters);
  const rows = fieldsToSummarize?.values ?? [];
  const fields = someNames(rows.map((row) => row.field).filter(Boolean), "summarize");
  if (isLists ? isListsBefore(2.1) : job.node.version === 1 && !options.continueIfFieldNotFound) {
    for (const name of fields) needField(name, options.disableDotNotation);
  }
  const nested = (items, [name, ...later]) => {
    if (name === undefined) return figures(items, rows, options.disableDotNotation);
    return Object.fromEntries(groupsOf(items, name, options).map(([key, group]) => [key, nested(group, later)]));
  };
  const separate = (items, [name, ...later]) => {
    if (name === undefined) return [{ json: nested(items, []), from: items.map((item) => item.from) }];
    return groupsOf(items, name, options).flatMap(([key, group]) =>
      separate(group, later).map(({ json, from }) => ({ json: isLists ? { [asKey(name)]: key, ...json } : { ...json, [asKey(name)]: key }, from })),
    );
  };
  const names = namesIn(fieldsToSplitBy);
  return options.outputFormat === "singleItem" ? [{ json: nested(handedOn(), names), from: [...job.items.keys()] }] : separate(handedOn(), names);
}
