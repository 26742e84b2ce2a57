// Parameters that start with `=`, and the JavaScript between their double braces.
const isEmpty = (value) =>
  value === undefined || value === null || value === "" || (typeof value === "object" && !isDate(value) && !Object.keys(value).length);
const isDate = (value) => value instanceof Date || (isObject(value) && "isLuxonDateTime" in value);

Object.assign(HELPERS, {
  $if: () => (condition, yes, no = false) => (condition ? yes : no),
  $ifEmpty: () => (value, otherwise) => (isEmpty(value) ? otherwise : value),
  $min: () => Math.min,
  $max: () => Math.max,
  $average: () => FUNCTIONS.average,
  $not: () => FUNCTIONS.not,
});

// Only expressions have these.
const FUNCTIONS = {
  min: Math.min,
  max: Math.max,
  not: (value) => !value,
  average: (...values) => {
    if (values.some((value) => typeof value !== "number")) throw new Refusal("`average()` takes only numbers");
    return values.reduce((all, value) => all + value, 0) / (values.length || 1);
  },
  numberList: (start, end) => Array.from({ length: Math.abs(end - start) + 1 }, (_, step) => (start < end ? start + step : start - step)),
  zip: (keys, values) => {
    if (keys.length !== values.length) throw new Refusal("`zip()` takes as many keys as values");
    return Object.fromEntries(keys.map((key, index) => [key, values[index]]));
  },
};
// And only code has these.
const HIDDEN = "require Buffer TextEncoder TextDecoder atob btoa structuredClone setTimeout setInterval Promise Reflect Proxy escape unescape".split(" ");

const compiled = new Map();

function compile(source) {
  const code = source.trim().replace(/;+$/, "") || "undefined";
  try {
    return new Function("$$on", ...Object.keys(FUNCTIONS), ...HIDDEN, `return (${Object.hasOwn(job.rewritten, source) ? job.rewritten[source] : code}\n);`);
  } catch {
    throw new Refusal(`the expression \`${code.slice(0, 200)}\` is not valid JavaScript`);
  }
}

// As in n8n, an expression that throws has no value: `$json.a.b` needs no `a`.
function evaluate(source) {
  if (!compiled.has(source)) compiled.set(source, compile(source));
  try {
    const value = compiled.get(source)((...call) => receiver(...call), ...Object.values(FUNCTIONS));
    if (typeof value === "function") throw new Refusal(`\`${source.trim().slice(0, 200)}\` is a function, and is not called`);
    return value;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    console.log(`{{${source}}} has no value for item ${current}: ${error}`);
    return undefined;
  }
}

function render(template) {
  const parts = template.split(/\{\{([^]*?)\}\}/);
  if (parts.length === 3 && !parts[0] && !parts[2]) return evaluate(parts[1]);
  return parts.map((part, index) => (index % 2 ? String(evaluate(part) ?? "") : part)).join("");
}

function resolve(value) {
  if (typeof value === "string") return value.startsWith("=") ? render(value.slice(1)) : value;
  if (Array.isArray(value)) return value.map(resolve);
  if (!isObject(value)) return value;
  if (Object.hasOwn(value, "__rl")) return resolve(value.value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
}

// A parameter that is left out has its default. One whose expression has no value does not.
const read = (holder, key, usual) => (Object.hasOwn(holder, key) ? resolve(holder[key]) : usual);
