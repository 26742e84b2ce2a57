// The methods that n8n adds to values in expressions, as its documentation describes them.
const sameJson = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const distinct = (list, key = (item) => item) => {
  const seen = new Set();
  return list.filter((item) => {
    const text = JSON.stringify(key(item));
    return !seen.has(text) && seen.add(text);
  });
};
const keeping = (object, test) => Object.fromEntries(Object.entries(object).filter(([key, value]) => test(value, key)));
const sum = (list) => numbers(list).reduce((total, number) => total + number, 0);
const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);
const SMALL_WORD = /^(an?|and|as|at|but|by|for|if|in|n?or|of|on|per|the|to|via|vs)$/;
const EMAIL = /[\w.+-]+@[\w-]+(\.[\w-]+)+/;
const LINK = /https?:\/\/[^\s"'<>]*[^\s"'<>.,;:!?)]/;

function numbers(list) {
  if (list.every((item) => typeof item === "number")) return list;
  throw new Refusal(`${JSON.stringify(list).slice(0, 100)} is not a list of numbers`);
}

function toTitleCase(text) {
  const isInside = (word, at) => text.slice(0, at).trim() && text.slice(at + word.length).trim();
  return text.replace(/\S+/g, (word, at) => (SMALL_WORD.test(word) && isInside(word, at) ? word : capital(word)));
}

function hash(text, algorithm = "md5") {
  if (algorithm === "base64") return EXTENSIONS.String.base64Encode(text);
  if (!/^(md5|sha(1|224|256|384|512)|ripemd160)$/.test(algorithm)) lack(`\`.hash('${algorithm}')\``);
  return load("crypto").createHash(algorithm).update(text).digest("hex");
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function pluck(list, ...keys) {
  const found = list.filter(isObject).map((item) => keys.filter((key) => Object.hasOwn(item, key)).map((key) => item[key]));
  return keys.length ? found.filter((values) => values.length).map((values) => (keys.length === 1 ? values[0] : values)) : list;
}

function toDateTime(value, format) {
  const { DateTime } = luxon();
  if (typeof value === "number") {
    if (format === "excel") lack("`.toDateTime('excel')`");
    return DateTime.fromMillis(value * { s: 1000, ms: 1, us: 0.001 }[format ?? "ms"]);
  }
  if (/^(ms|s|us|excel)$/.test(format) || (!format && /^\d{12,}$/.test(value))) return toDateTime(toNumber(value), format);
  if (format) return DateTime.fromFormat(value, format);
  const readers = ["fromISO", "fromHTTP", "fromRFC2822", "fromSQL"];
  const times = [...readers.map((reader) => DateTime[reader](value)), DateTime.fromMillis(Date.parse(value) || NaN)];
  const time = times.find((each) => each.isValid);
  if (!time) throw new Refusal(`\`${value}\` is not a date`);
  return time;
}

function toNumber(text, parse = Number) {
  const number = parse(text);
  if (Number.isNaN(number)) throw new Refusal(`\`${text}\` is not a number`);
  return number;
}

const FOR_ALL = {
  isEmpty: (value) => isEmpty(value),
  isNotEmpty: (value) => !isEmpty(value),
  toJsonString: (value) => JSON.stringify(value),
};

const FOR_DATES = {
  format: (time, format) => time.toFormat(format),
  toDateTime: (time) => time,
  plus: (time, amount, unit) => time.plus(unit ? { [unit]: amount } : amount),
  minus: (time, amount, unit) => time.minus(unit ? { [unit]: amount } : amount),
  beginningOf: (time, unit = "week") => time.startOf(unit),
  endOfMonth: (time) => time.endOf("month"),
  extract: (time, part = "week") => time.get(part === "week" ? "weekNumber" : part),
  isBetween: (time, ...ends) => {
    const [first, last] = ends.map((end) => +(typeof end === "string" ? toDateTime(end) : end)).sort((a, b) => a - b);
    return first < time && time < last;
  },
  diffTo: (time, other, unit = "days") => {
    const span = time.diff(typeof other === "string" ? toDateTime(other) : other, unit);
    return Array.isArray(unit) ? span.toObject() : span.as(unit);
  },
  diffToNow: (time, unit) => FOR_DATES.diffTo(time, luxon().DateTime.now(), unit),
};

const EXTENSIONS = {
  String: {
    base64Decode: (text) => Buffer.from(text, "base64").toString(),
    base64Encode: (text) => Buffer.from(text).toString("base64"),
    extractDomain: (text) => /^(?:\w+:\/\/)?(?:[^@/\s]+@)?([\w-]+(?:\.[\w-]+)+)/.exec(text)?.[1],
    extractEmail: (text) => EMAIL.exec(text)?.[0],
    extractUrl: (text) => LINK.exec(text)?.[0],
    extractUrlPath: (text) => /^\w+:\/\/[^/?#]+([^?#]*)/.exec(text)?.[1],
    hash,
    isEmail: (text) => EMAIL.exec(text)?.[0] === text,
    isNumeric: (text) => !/\s|^$/.test(text) && Number.isFinite(Number(text)),
    isUrl: (text) => /^(https?|ftp):\/\/\S+$/.test(text),
    parseJson,
    quote: (text, mark = '"') => mark + text.replaceAll("\\", "\\\\").replaceAll(mark, `\\${mark}`) + mark,
    removeTags: (text) => text.replace(/<[^>]*>/g, ""),
    toBoolean: (text) => !/^(false|no|0)$/i.test(text) && text !== "",
    toDateTime,
    toFloat: (text) => toNumber(text, parseFloat),
    toInt: (text) => toNumber(text, parseInt),
    toNumber: (text) => toNumber(text),
    toSentenceCase: (text) => text.toLowerCase().replace(/(^|[.!?]\s+)\p{L}/gu, (start) => start.toUpperCase()),
    toSnakeCase: (text) => text.toLowerCase().replace(/[\s-]+/g, "_").replace(/[^\p{L}\p{N}_]/gu, ""),
    toTitleCase,
    urlDecode: (text, all) => (all ? decodeURI : decodeURIComponent)(text),
    urlEncode: (text, all) => (all ? encodeURI : encodeURIComponent)(text),
  },
  Number: {
    abs: Math.abs,
    ceil: Math.ceil,
    floor: Math.floor,
    format: (number, locale = "en-US", options) => new Intl.NumberFormat(locale, options).format(number),
    isEven: (number) => number % 2 === 0,
    isInteger: Number.isInteger,
    isOdd: (number) => Math.abs(number % 2) === 1,
    round: (number, places = 0) => Number(number.toFixed(places)),
    toBoolean: (number) => number !== 0,
    toDateTime,
    toFloat: (number) => number,
    toInt: (number) => Number(number.toFixed()),
  },
  Boolean: { toInt: Number, toNumber: Number },
  Array: {
    append: (list, ...items) => [...list, ...items],
    average: (list) => (list.length ? sum(list) / list.length : 0),
    chunk: (list, size) => Array.from({ length: Math.ceil(list.length / size) }, (_, i) => list.slice(i * size, (i + 1) * size)),
    compact: (list) => list.filter((item) => !isEmpty(item)),
    difference: (list, others) => distinct(list.filter((item) => !others.some((other) => sameJson(item, other)))),
    first: (list) => list[0],
    intersection: (list, others) => distinct(list.filter((item) => others.some((other) => sameJson(item, other)))),
    last: (list) => list[list.length - 1],
    max: (list) => Math.max(...numbers(list)),
    min: (list) => Math.min(...numbers(list)),
    pluck,
    randomItem: (list) => list[Math.floor(Math.random() * list.length)],
    removeDuplicates: (list, ...keys) => EXTENSIONS.Array.unique(list, ...keys),
    sum,
    union: (list, others) => distinct([...list, ...others]),
    unique: (list, ...keys) => distinct(list, (item) => (keys.length ? keys.map((key) => item[key]) : item)),
  },
  Object: {
    compact: (object) => keeping(object, (value) => !isEmpty(value)),
    hasField: (object, key) => Object.hasOwn(object, key),
    keys: Object.keys,
    removeField: (object, name) => keeping(object, (_, key) => key !== name),
    urlEncode: (object) => Object.entries(object).map((pair) => pair.map(encodeURIComponent).join("=")).join("&").replaceAll("%20", "+"),
    values: Object.values,
  },
};

const NATIVE = [String, Number, Array, Date, RegExp, Map, Set, Function, Promise].map((type) => type.prototype);

function extensionOf(value, name) {
  const own = (methods) => (Object.hasOwn(methods, name) ? methods[name] : undefined);
  if (isDate(value)) {
    const method = own(FOR_DATES);
    if (method) return (time, ...args) => method(time instanceof Date ? luxon().DateTime.fromJSDate(time) : time, ...args);
  }
  if (typeof value[name] === "function") return undefined;
  const type = Array.isArray(value) ? "Array" : capital(typeof value);
  return own(isDate(value) ? {} : (EXTENSIONS[type] ?? {})) ?? own(FOR_ALL);
}

// What an expression's call of the method `name` is made on, in place of `value`.
function receiver(value, name, chain) {
  const calling = (method) => ({ [name]: (...args) => method(value, ...args) });
  const isAdded = [FOR_ALL, FOR_DATES, ...Object.values(EXTENSIONS)].some((methods) => Object.hasOwn(methods, name));
  const isNative = NATIVE.some((prototype) => name in prototype);
  const refuse = (what) => {
    throw new Refusal(`\`.${name}()\` cannot be used on ${what}`);
  };
  if (value === undefined || value === null) {
    if (chain !== "here" && (name === "isEmpty" || name === "isNotEmpty")) return calling(FOR_ALL[name]);
    return isAdded && !chain ? refuse(String(value)) : value;
  }
  const method = extensionOf(value, name);
  if (method) return calling(method);
  if (typeof value[name] === "function" || (isNative && !isAdded)) return value;
  const mayBeOurs = !isAdded || isDate(value) || (typeof value === "string" && Object.hasOwn(FOR_DATES, name));
  return mayBeOurs ? lack(`the method \`.${name}()\` on such a value`) : refuse(`a value of the type ${typeof value}`);
}
