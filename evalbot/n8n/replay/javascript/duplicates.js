// Remove Duplicates: among the input's items, or against those of earlier runs.
const leafNames = (value, path = []) => (isNested(value) ? Object.entries(value).flatMap(([key, part]) => leafNames(part, [...path, key])) : [path.join(".")]);

const kindOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);

function comparedNames({ compare = "allFields", fieldsToExclude, fieldsToCompare }, isPlain) {
  const namesOf = (items) => [...new Set(items.flatMap((json) => (isPlain ? Object.keys(json) : leafNames(json))))];
  const ways = {
    allFields: () => namesOf(job.items),
    allFieldsExcept: () => {
      const excluded = someNames(fieldsToExclude, "leave out");
      return namesOf(isPlain ? job.items : job.items.slice(0, 1)).filter((name) => !excluded.includes(name));
    },
    selectedFields: () => someNames(fieldsToCompare, "compare").map((name) => name.trim()),
  };
  return chosen(ways, compare, "comparison")();
}

function amongInput(settings) {
  const { disableDotNotation: isPlain, removeOtherFields } = settings.options ?? {};
  const names = comparedNames(settings, isPlain);
  const mixesTypes = job.node.role === "itemLists" && !isListsBefore(3.1);
  const takesNull = job.node.role !== "itemLists" && job.node.version > 1;
  const keys = names.flatMap((name) => {
    const value = ({ json }) => fieldOf(json, name, isPlain);
    const types = new Set(inputItems.map(value).filter((each) => !(takesNull && each === null)).map((each) => typeof each));
    if (types.has("undefined")) refuse(`some items have no field \`${name}\``);
    if (types.size > 1 && !mixesTypes) refuse(`the field \`${name}\` is not of the same type in all items`);
    return mixesTypes ? [{ value: (item) => kindOf(value(item)) }, { value }] : [{ value }];
  });
  // As in n8n, only neighbours are compared: equal objects that sorting leaves apart both stay.
  const order = inOrderOf(keys);
  const sorted = handedOn().sort(order);
  const kept = sorted.filter((item, index) => !index || order(item, sorted[index - 1])).sort((one, other) => one.from - other.from);
  if (!removeOtherFields) return kept;
  // n8n links these by their new position.
  return kept.map((item, from) => {
    const json = {};
    for (const name of names) putField(json, name, fieldOf(item.json, name), Object.hasOwn(item.json, name));
    return { json, binary: {}, from };
  });
}

// The keys that earlier runs have let through.
function history({ options = {} }) {
  usedStaticData = true;
  const seen = (staticData().seen ??= {});
  return (seen[options.scope === "workflow" ? "workflow" : job.node.name] ??= []);
}

const LOGICS = {
  removeItemsWithAlreadySeenKeyValues: ["dedupeValue"],
  removeItemsUpToStoredIncrementalKey: ["incrementalDedupeValue", "number", Number],
  removeItemsUpToStoredDate: ["dateDedupeValue", "date", Date.parse],
};

function againstHistory(settings) {
  const [parameter, kind, rank] = chosen(LOGICS, settings.logic ?? "removeItemsWithAlreadySeenKeyValues", "logic");
  const seen = history(settings);
  const groups = Object.create(null);
  for (const item of handedOn()) {
    current = item.from;
    const key = String(read(job.parameters, parameter) ?? "");
    if (rank && (!key || Number.isNaN(rank(key)))) refuse(`the value to compare, \`${key}\`, is not a ${kind}`);
    (groups[key] ??= []).push(item);
  }
  if (!rank && seen.length + inputItems.length > (settings.options?.historySize ?? 10000)) refuse("its history would be longer than `historySize`");
  const known = new Set(seen.map(String));
  const latest = rank && Math.max(...seen.map((key) => rank(key)));
  const fresh = Object.keys(groups).filter((key) => (rank ? rank(key) > latest : !known.has(key)));
  if (rank && seen.length) fresh.sort((one, other) => rank(one) - rank(other));
  seen.push(...fresh);
  return fresh.flatMap((key) => groups[key]);
}

function forgetting(settings) {
  history(settings).length = 0;
  return handedOn();
}

function main() {
  const settings = resolve(job.parameters);
  const operations = {
    removeDuplicates: amongInput,
    removeDuplicateInputItems: amongInput,
    removeItemsSeenInPreviousExecutions: againstHistory,
    clearDeduplicationHistory: forgetting,
  };
  return chosen(operations, settings.operation ?? "removeDuplicates", "operation")(settings);
}
