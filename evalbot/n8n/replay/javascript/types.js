// n8n's conversions of a value to a field's type. Each gives undefined where there is none.
const LOOSE_JSON = /"(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'|([A-Za-z_$][\w$]*)(?=\s*:)|,(?=\s*[\]}])/g;

// n8n also takes single quotes, bare keys and a comma at the end.
function tightened(token, quoted, key) {
  if (quoted !== undefined) return `"${quoted.replace(/\\.|"/g, (part) => ({ "\\'": "'", '"': '\\"' })[part] ?? part)}"`;
  return key ? `"${key}"` : token === "," ? "" : token;
}

function parsed(text) {
  try {
    return JSON.parse(text.replace(LOOSE_JSON, tightened));
  } catch {
    return undefined;
  }
}

const only = (test) => (value) => [typeof value === "string" ? parsed(value) : value].find(test);

const CONVERSIONS = {
  string: (value) => (typeof value !== "object" ? String(value) : isDate(value) ? value.toJSON() : JSON.stringify(value)),
  number: (value) => [Number(value)].find((number) => !Number.isNaN(number)),
  boolean: (value) => {
    const text = String(value).toLowerCase();
    return text === "true" || text === "false" ? text === "true" : text.trim() ? [false, true][Number(value)] : undefined;
  },
  array: only(Array.isArray),
  object: only(isObject),
  // In milliseconds. Only a time without a zone needs Luxon, to read it in the workflow's.
  dateTime: (value) => {
    const isLocal = typeof value === "string" && job.timezone !== "UTC" && /^[-\d]{10}(T[\d:.]*)?$/.test(value);
    const time = isLocal ? +luxon().DateTime.fromISO(value) : typeof value === "string" ? Date.parse(value) : +value;
    return Number.isNaN(time) ? undefined : time;
  },
};

const typeOf = (value) => (Array.isArray(value) ? "array" : typeof value);

function converted(value, type, what, strictly = false) {
  if (value === undefined || value === null || !Object.hasOwn(CONVERSIONS, type)) return value;
  const isRefused = strictly && type !== "dateTime" && typeOf(value) !== type;
  const result = isRefused ? undefined : CONVERSIONS[type](value);
  if (result !== undefined) return result;
  throw new Refusal(`${what} needs the type ${type}, but got the ${typeOf(value)} ${JSON.stringify(value)?.slice(0, 100)}`);
}
