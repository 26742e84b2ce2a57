// Fields of items, by the names that nodes' parameters give them.
const PATH_PART = /\[(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\]]*))\]|([^.[\]]+)|(?<=^|\.)(?=\.|$)/g;

// A key that is there as it is spelt goes before a path.
function pathIn(json, name, isPlain) {
  const text = String(name);
  if (isPlain || Object.hasOwn(json, text)) return [text];
  return [...text.matchAll(PATH_PART)].map((part) => part.slice(1).find((key) => key !== undefined) ?? "");
}

const valueAt = (json, path) => path.reduce((value, key) => value?.[key], json);
const fieldOf = (json, name, isPlain) => valueAt(json, pathIn(json, name, isPlain));
const copyOf = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));
const isNested = (value) => typeof value === "object" && value !== null;
const isBlank = (value) => value === undefined || value === null || value === "";

function putField(json, name, value, isPlain) {
  const path = pathIn(json, name, isPlain);
  if (path.some((key) => ["__proto__", "constructor", "prototype"].includes(key))) return;
  let holder = json;
  path.slice(0, -1).forEach((key, index) => {
    if (!isNested(holder[key])) holder[key] = /^(0|[1-9]\d*)$/.test(path[index + 1]) ? [] : {};
    holder = holder[key];
  });
  holder[path[path.length - 1]] = value;
}

function dropField(json, name, isPlain) {
  const path = pathIn(json, name, isPlain);
  const holder = valueAt(json, path.slice(0, -1));
  if (isNested(holder)) delete holder[path[path.length - 1]];
}

function isSame(one, other) {
  if (!isNested(one) || !isNested(other)) return one === other;
  const keys = Object.keys(one);
  if (Array.isArray(one) !== Array.isArray(other) || keys.length !== Object.keys(other).length) return false;
  return keys.every((key) => Object.hasOwn(other, key) && isSame(one[key], other[key]));
}

// Names are listed with commas, or as a list; in older nodes, as rows.
function namesIn(listed) {
  if (Array.isArray(listed)) return listed;
  if (isObject(listed)) return (listed.fields ?? []).map((row) => row.fieldName ?? "");
  return String(listed ?? "").split(",").map((name) => name.trim()).filter(Boolean);
}

function refuse(why) {
  throw new Refusal(why);
}

const someNames = (listed, purpose) => (namesIn(listed).length ? namesIn(listed) : refuse(`it names no field to ${purpose}`));
const chosen = (ways, key, what) => (Object.hasOwn(ways, key) ? ways[key] : lack(`the ${what} \`${key}\``));

// The Item Lists node did these nodes' work before them, and its early versions were stricter.
const isListsBefore = (version) => job.node.role === "itemLists" && job.node.version < version;
// The input's items, as a node gives them when it hands them on.
const handedOn = () => inputItems.map(({ json, binary }, from) => ({ json, binary, from }));

function needField(name, isPlain) {
  if (job.items.every((json) => fieldOf(json, name, isPlain) === undefined)) refuse(`no item has the field \`${name}\``);
}

// Each key has the `value` of an item, and `direction` -1 if it descends.
function inOrderOf(keys) {
  const isLess = (one, other) => (typeof one === "string" && typeof other === "string" ? one < other : Number(one) < Number(other));
  return (one, other) => {
    const key = keys.find(({ value }) => !isSame(value(one), value(other)));
    return key ? (isLess(key.value(one), key.value(other)) ? -1 : 1) * (key.direction ?? 1) : 0;
  };
}
