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
const sum = (numbers) => numbers.reduce((total, number) => total + Number(number), 0);
const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);
const EMAIL = /[\w.+-]+@[\w-]+(\.[\w-]+)+/;
const LINK = /https?:\/\/[^\s"'<>]*[^\s"'<>.,;:!?)]/;

function toDateTime(value, format) {
  const { DateTime } = luxon();
  if (typeof value === "number") {
    if (format === "excel") lack("`.toDateTime('excel')`");
    return DateTime.fromMillis(value * { s: 1000, ms: 1, us: 0.001 }[format ?? "ms"]);
  }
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
    hash: (text, algorithm = "md5") => load("crypto").createHash(algorithm).update(text).digest("hex"),
    isEmail: (text) => EMAIL.exec(text)?.[0] === text,
    isNumeric: (text) => !/\s|^$/.test(text) && Number.isFinite(Number(text)),
    isUrl: (text) => /^(https?|ftp):\/\/\S+$/.test(text),
    parseJson: (text) => JSON.parse(text),
    quote: (text, mark = '"') => mark + text.replaceAll("\\", "\\\\").replaceAll(mark, `\\${mark}`) + mark,
    removeTags: (text) => text.replace(/<[^>]*>/g, ""),
    toBoolean: (text) => !/^(false|no|0)$/i.test(text) && text !== "",
    toDateTime,
    toFloat: (text) => toNumber(text, parseFloat),
    toInt: (text) => toNumber(text, parseInt),
    toNumber: (text) => toNumber(text),
    toSentenceCase: (text) => text.toLowerCase().replace(/(^|[.!?]\s+)\p{L}/gu, (start) => start.toUpperCase()),
    toSnakeCase: (text) => text.toLowerCase().replace(/[\s-]+/g, "_").replace(/[^\p{L}\p{N}_]/gu, ""),
    toTitleCase: (text) => text.replace(/\S+/g, capital),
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
    max: (list) => Math.max(...list),
    min: (list) => Math.min(...list),
    pluck: (list, ...keys) => list.map((item) => (keys.length === 1 ? item?.[keys[0]] : keys.map((key) => item?.[key]))),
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
    urlEncode: (object) => new URLSearchParams(object).toString(),
    values: Object.values,
  },
};

// The context is this job's alone, so the prototypes can take them. Only the methods that are
// called are added: `$json.values` must not find one.
function installExtensions() {
  const add = (prototype, name, method) => {
    const value = function (...args) {
      return method(this instanceof Date ? luxon().DateTime.fromJSDate(this) : this.valueOf(), ...args);
    };
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  };
  const natives = [String, Number, Array, Date, RegExp, Map, Set, Function, Promise].map((type) => type.prototype);
  for (const name of job.methods.filter((each) => !(each in {}))) {
    for (const [type, methods] of Object.entries({ ...EXTENSIONS, Date: FOR_DATES })) {
      const method = methods[name] ?? FOR_ALL[name];
      if (method) add(globalThis[type].prototype, name, method);
    }
    if (!(name in {}) && !natives.some((prototype) => name in prototype)) {
      add(Object.prototype, name, () => lack(`the method \`.${name}()\` on such a value`));
    }
  }
  whenLuxonLoads = ({ DateTime: { prototype } }) => {
    for (const name of job.methods.filter((each) => !(each in prototype))) {
      const method = FOR_DATES[name] ?? FOR_ALL[name] ?? (() => lack(`the method \`.${name}()\` on a date`));
      prototype[name] = function (...args) {
        return method(this, ...args);
      };
    }
    for (const name of ["plus", "minus"]) {
      const own = prototype[name];
      prototype[name] = function (amount, unit) {
        return own.call(this, unit ? { [unit]: amount } : amount);
      };
    }
  };
}
