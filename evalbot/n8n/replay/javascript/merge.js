// The Merge node. `job.fed` has the items of each input, and links count through all of them.
const { version } = job.node;
let position = 0;
const fed = job.fed.map((items) => items.map((item) => ({ ...item, from: [position++] })));
const [first, second] = fed;
const NOTHING = { json: {}, from: [] };

const withSuffix = (items, number) =>
  items.map((item) => ({ ...item, json: Object.fromEntries(Object.entries(item.json).map(([key, value]) => [`${key}_${number}`, value])) }));
const emptyItem = (sources) => [{ json: {}, from: sources.flatMap((item) => item.from) }];

function overlaid(under, over, clash) {
  const result = Array.isArray(under) ? [...under] : { ...under };
  for (const [key, value] of Object.entries(over)) {
    const old = Object.hasOwn(result, key) ? result[key] : undefined;
    if (key === "__proto__" || (clash.overrideEmpty && isBlank(value) && old !== undefined)) continue;
    const goesDeeper = clash.mergeMode !== "shallowMerge" && (Array.isArray(value) ? Array.isArray(old) : isObject(value) && isNested(old));
    result[key] = goesDeeper ? overlaid(old, value, clash) : value;
  }
  return result;
}

// Where they have the same field, the last item's wins.
const joined = (items, clash = { mergeMode: "shallowMerge" }) => ({
  json: items.reduce((json, item) => overlaid(json, item.json, clash), {}),
  binary: Object.assign({}, ...items.map((item) => item.binary)),
  from: items.flatMap((item) => item.from),
});

function clashOf({ options }) {
  const clash = options?.clashHandling?.values ?? {};
  return clash.resolveClash === "addSuffix" ? { resolveClash: "addSuffix" } : clash;
}

function arranged({ resolveClash }) {
  if (resolveClash === "addSuffix") return [withSuffix(first, 1), withSuffix(second, 2)];
  return resolveClash === "preferInput1" ? [second, first] : [first, second];
}

function everyPair(settings) {
  const clash = clashOf(settings);
  const [left, right] = arranged(clash);
  return left.flatMap((one) => right.map((other) => joined([one, other], clash)));
}

function rowsOf(lists, count) {
  return Array.from({ length: count(...lists.map((items) => items.length)) }, (_, row) => lists.map((items) => items[row] ?? NOTHING));
}

function byPosition(settings) {
  const clash = clashOf(settings);
  const count = settings.options?.includeUnpaired ? Math.max : Math.min;
  if (version < 3) return first.length && second.length ? rowsOf(arranged(clash), count).map((row) => joined(row, clash)) : fed.flat();
  const preferred = fed[(/^preferInput(\d+)$/.exec(clash.resolveClash)?.[1] ?? fed.length) - 1] ?? refuse("it prefers an input that it does not have");
  const lists = clash.resolveClash === "addSuffix" ? fed.map((items, index) => withSuffix(items, index + 1)) : fed;
  // The preferred input is laid over the rest once more, without a suffix.
  return rowsOf([...lists, preferred], count).map((row) => joined(row, clash));
}

function isAlike(one, other) {
  const isVoid = (value) => isBlank(value) || (Array.isArray(value) && !value.length);
  if (one !== null && other !== null && typeof one === typeof other) return isSame(one, other);
  const standsFor = (plain, value) => {
    if (typeof value === "boolean") return typeof plain !== "object" && [String(value), String(+value)].includes(String(plain).toLowerCase());
    if (typeof plain !== "string") return false;
    try {
      return typeof value === "number" ? String(value) === plain : isNested(value) && isSame(JSON.parse(plain), value);
    } catch {
      return false;
    }
  };
  return (isVoid(one) && isVoid(other)) || standsFor(one, other) || standsFor(other, one);
}

function fieldPairs(settings) {
  const names = String(settings.fieldsToMatchString ?? "").split(",").map((name) => name.trim());
  const rows = version < 3 || settings.advanced ? (settings.mergeByFields?.values ?? [{}]) : names.map((name) => ({ field1: name, field2: name }));
  if (!rows.every((row) => row.field1 && row.field2)) refuse("a field to match on has no name");
  return rows;
}

function matchingPairs(pairs, { disableDotNotation, fuzzyCompare, multipleMatches }) {
  const keyed = (items, side) => items.map((item) => [item, pairs.map((pair) => fieldOf(item.json, pair[side], disableDotNotation))]);
  const others = keyed(second, "field2");
  return keyed(first, "field1").flatMap(([item, wanted]) => {
    if (wanted.includes(undefined)) return [];
    const found = others.filter(([, values]) => wanted.every((value, index) => (fuzzyCompare ? isAlike : isSame)(value, values[index])));
    return found.slice(0, multipleMatches === "first" ? 1 : undefined).map(([other]) => [item, other]);
  });
}

function byFields(settings) {
  const { joinMode = "keepMatches", outputDataFrom = "both", options = {} } = settings;
  const pairs = fieldPairs(settings);
  for (const [side, items] of version < 2.1 ? fed.entries() : []) {
    const missing = pairs.map((pair) => pair[`field${side + 1}`]).find((name) => items.every((item) => fieldOf(item.json, name, options.disableDotNotation) === undefined));
    if (missing) refuse(`no item of input ${side + 1} has the field \`${missing}\``);
  }
  const only = chosen({ input1: 0, input2: 1, both: undefined }, outputDataFrom, "source");
  if (!first.length || !second.length) {
    const needed = { enrichInput1: 0, enrichInput2: 1, keepNonMatches: only }[joinMode];
    return joinMode === "keepMatches" || fed[needed]?.length === 0 ? [] : fed.flat();
  }
  const matches = pairs.length ? matchingPairs(pairs, options) : lack("an empty list of fields to match on");
  const matched = new Set(matches.flat());
  const left = fed.map((items) => items.filter((item) => !matched.has(item)));
  const clash = clashOf(settings);
  const last = version < 3 ? "preferInput2" : "preferLast";
  const rule = clash.resolveClash ?? (joinMode === "enrichInput2" ? "preferInput1" : last);
  const arrange = {
    addSuffix: ([one, other]) => [...withSuffix([one], 1), ...withSuffix([other], 2)],
    preferInput1: ([one, other]) => [other, one],
    [last]: (pair) => pair,
  };
  const both = () => matches.map((pair) => joined(chosen(arrange, rule, "rule for clashes")(pair), clash));
  const rest = (side) => (rule === "addSuffix" ? withSuffix(left[side], side + 1) : left[side]);
  const marked = (items, side) => items.map((item) => ({ ...item, json: { ...item.json, _source: `input${side + 1}` } }));
  const joins = {
    keepMatches: () => fed[only]?.filter((item) => matched.has(item)) ?? both(),
    keepNonMatches: () => left[only] ?? left.flatMap(marked),
    keepEverything: () => [...both(), ...rest(0), ...rest(1)],
    enrichInput1: () => [...both(), ...rest(0)],
    enrichInput2: () => [...both(), ...rest(1)],
  };
  return chosen(joins, joinMode, "kind of join")();
}

function oneBranch({ output, useDataOfInput = 1 }) {
  if (output === "empty") return emptyItem([...first, ...second]);
  const number = version < 3 ? (output === "input2" ? 2 : 1) : useDataOfInput;
  return fed[number - 1] ?? refuse(`it has no input ${number}`);
}

// Version 1 matches texts and numbers by their spelling, and the last item with a key counts.
function byKey({ mode, propertyName1, propertyName2, overwrite = "always" }) {
  if (!propertyName1 || !propertyName2) return mode === "keepKeyMatches" ? [] : first;
  const keyed = second.map((item) => [fieldOf(item.json, propertyName2), item.json]);
  const known = new Map(keyed.filter(([key]) => key).map(([key, json]) => [String(key), json]));
  return first.flatMap((item) => {
    const key = fieldOf(item.json, propertyName1);
    const isUsable = key === null || ["string", "number"].includes(typeof key);
    const match = isUsable && known.get(String(key));
    if (mode !== "mergeByKey") return Boolean(match) === (mode === "keepKeyMatches") ? [item] : [];
    const isFree = (name) => overwrite === "always" || (overwrite === "blank" ? isBlank(item.json[name]) : !Object.hasOwn(item.json, name));
    const added = Object.entries(match || {}).filter(([name]) => name !== propertyName2 && isFree(name));
    return isUsable ? [{ ...item, json: { ...item.json, ...Object.fromEntries(added) } }] : [];
  });
}

const FIRST_MODES = {
  append: () => fed.flat(),
  mergeByIndex: ({ join = "left" }) =>
    rowsOf(fed, chosen({ left: (count) => count, inner: Math.min, outer: Math.max }, join, "kind of join")).map((row) => joined(row)),
  multiplex: () => first.flatMap((one) => second.map((other) => ({ ...joined([one, other]), binary: {} }))),
  keepKeyMatches: byKey,
  mergeByKey: byKey,
  removeKeyMatches: byKey,
  passThrough: oneBranch,
  wait: () => emptyItem(first),
};

function combined(settings) {
  const { combinationMode = "mergeByFields", combineBy = "combineByFields" } = settings;
  if (version < 3) return chosen({ mergeByFields: byFields, mergeByPosition: byPosition, multiplex: everyPair }, combinationMode, "mode")(settings);
  return chosen({ combineByFields: byFields, combineByPosition: byPosition, combineAll: everyPair }, combineBy, "mode")(settings);
}

function main() {
  const settings = resolve(job.parameters);
  const modes = version < 2 ? FIRST_MODES : { append: FIRST_MODES.append, combine: combined, chooseBranch: oneBranch };
  return chosen(modes, settings.mode ?? "append", "mode")(settings);
}
