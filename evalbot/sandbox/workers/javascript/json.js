// JSON that loses nothing: a value crosses whole, or is refused with its place.
const { parse, stringify } = JSON;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/g;
const WHOLE_KINDS = /^(Object|Array|Arguments|Number|String|Boolean|\w+\d(Clamped)?Array)$/;

// As JSON.parse, except that a whole number which would come back as another is a BigInt.
function fromJson(text) {
  if (!/\d{16}/.test(text)) return parse(text);
  const mark = markFor(text);
  const isRounded = (token) => /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
  const marked = text.replace(TOKEN, (token) => (isRounded(token) ? `"${mark}${token}"` : token));
  const isMarked = (item) => typeof item === "string" && item.startsWith(mark);
  return parse(marked, (_, item) => (isMarked(item) ? BigInt(item.slice(mark.length)) : item));
}

// As JSON.stringify, except that a BigInt is a number, and that it throws where that would lose data.
function toJson(value) {
  const places = new Map();
  let [mark, hasBigInt] = ["", false];
  function replacer(key, item) {
    const flaw = flawOf(item, this[key]);
    if (flaw || typeof item === "object") {
      const step = Array.isArray(this) ? `[${key}]` : `.${key}`;
      places.set(item, places.has(this) ? places.get(this) + step : "");
    }
    if (flaw) {
      const place = places.get(item).replace(/^\./, "");
      throw new TypeError(`${place ? `\`${place}\`` : "it"} is ${flaw}`);
    }
    if (typeof item !== "bigint") return item;
    hasBigInt = true;
    return `${mark}${item}`;
  }
  const text = stringify(value ?? null, replacer) ?? "null";
  if (!hasBigInt) return text;
  mark = markFor(text);
  return stringify(value, replacer).replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

function markFor(text) {
  let mark = "bigint:";
  while (text.includes(mark)) mark += ":";
  return mark;
}

// `item` is what the `toJSON` of `original` gave, if it has one.
function flawOf(item, original) {
  if (typeof item === "function" || typeof item === "symbol") return `a ${typeof item}`;
  if (typeof item === "number") return Number.isFinite(item) ? null : String(item);
  if (item === null) return kindOf(original) === "Date" ? "an invalid Date" : null;
  if (typeof item !== "object") return null;
  if (typeof item.then === "function") return "a promise: await it";
  if (!WHOLE_KINDS.test(kindOf(item))) return `of type ${kindOf(item)}`;
  if (kindOf(item) !== "Object" || !hidesData(item)) return null;
  return `of class ${item.constructor?.name}, whose data JSON cannot see: return its values, or give it toJSON`;
}

function kindOf(item) {
  return Object.prototype.toString.call(item).slice(8, -1);
}

// An instance may keep it in private fields or behind getters. JSON takes only its own properties.
function hidesData(item) {
  const above = Object.getPrototypeOf;
  // The last prototype is that of all objects, whichever context they come from.
  for (let type = above(item); type && above(type); type = above(type)) {
    const members = Object.entries(Object.getOwnPropertyDescriptors(type));
    if (members.some(([name, member]) => member.get && !Object.hasOwn(item, name))) return true;
    if (!Object.keys(item).length || /this\.#\w+\b(?!\()/.test(String(type.constructor))) return true;
  }
  return false;
}
