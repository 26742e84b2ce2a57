// The conditions of IF, Filter and Switch, in their present and their first form.
function matches(text, pattern) {
  const [, source, flags] = /^\/([^]*)\/([gimsuy]*)$/.exec(pattern) ?? [null, pattern, ""];
  return new RegExp(source, flags).test(text);
}

const exists = (value) => value !== undefined && value !== null && !Number.isNaN(value);

const TESTS = {
  exists,
  empty: (left) => !exists(left) || isEmpty(left),
  true: (left) => Boolean(left),
  false: (left) => !left,
  equals: (left, right) => left === right,
  contains: (left, right) => left.includes(right),
  startsWith: (left, right) => left.startsWith(right),
  endsWith: (left, right) => left.endsWith(right),
  regex: matches,
  gt: (left, right) => left > right,
  lt: (left, right) => left < right,
  gte: (left, right) => left >= right,
  lte: (left, right) => left <= right,
};
const OTHER_NAMES = {
  after: "gt", before: "lt", afterOrEquals: "gte", beforeOrEquals: "lte",
  larger: "gt", smaller: "lt", largerEqual: "gte", smallerEqual: "lte",
  equal: "equals", isEmpty: "empty",
};

// `notContains` is `contains` negated, and `lengthGt` is `gt` of the length.
function holds(operation, left, right) {
  const [, length, not, rest] = /^(length)?(?:(?:is)?([nN]ot))?(.*)$/.exec(operation);
  const name = rest.charAt(0).toLowerCase() + rest.slice(1);
  const test = TESTS[OTHER_NAMES[name] ?? name] ?? lack(`the comparison \`${operation}\``);
  return test(length ? left.length : left, right) !== Boolean(not);
}

// n8n takes any other operation for false, whatever the values.
const OPERATIONS = {
  string: /^(empty|equals|contains|startsWith|endsWith|regex|not(Empty|Equals|Contains|StartsWith|EndsWith|Regex))$/,
  number: /^(empty|notEmpty|equals|notEquals|[gl]te?)$/,
  dateTime: /^(empty|notEmpty|equals|notEquals|(after|before)(OrEquals)?)$/,
  boolean: /^(empty|notEmpty|equals|notEquals|true|false)$/,
  array: /^(empty|notEmpty|contains|notContains|length(Equals|NotEquals|[GL]te?))$/,
  object: /^(empty|notEmpty)$/,
};

function meets(condition, { typeValidation, caseSensitive, version = 1 }) {
  const { type = "string", operation = "equals", rightType = type, singleValue } = condition.operator ?? {};
  const strictly = typeValidation === "strict";
  const side = (key, wanted) => {
    const value = read(condition, key, "");
    if (wanted === "boolean" && !strictly && value !== undefined && value !== null) {
      return (version >= 2 ? CONVERSIONS.boolean(value) : undefined) ?? Boolean(value);
    }
    const isVoid = typeof value === "string" ? !value.trim() : Array.isArray(value) && !value.length;
    if (wanted === "number" && version >= 3 && isVoid) return null;
    return Number.isNaN(value) ? value : converted(value, wanted, "a condition", strictly);
  };
  let left = side("leftValue", type);
  let right = singleValue ? undefined : side("rightValue", rightType);
  if (operation === "exists" || operation === "notExists") return holds(operation, left);
  if (!OPERATIONS[type]?.test(operation)) return false;
  if (/^(empty|notEmpty|true|false)$/.test(operation)) return holds(operation, left);
  if (type === "dateTime" && !(exists(left) && exists(right))) return false;
  if (type === "array") left ??= [];
  if (type === "string") [left, right] = [left ?? "", right ?? ""];
  if (!caseSensitive) {
    const lower = (value) => (Array.isArray(value) ? value.map(lower) : typeof value === "string" ? value.toLowerCase() : value);
    [left, right] = [lower(left), /regex/i.test(operation) ? right : lower(right)];
  }
  return holds(operation, left, right);
}

// The editor copies the node's switches into `options`, and only those count.
function passes({ conditions = [], combinator = "and", options = {} } = {}) {
  return conditions[combinator === "or" ? "some" : "every"]((each) => meets(each, resolve(options)));
}

const FIRST_DEFAULTS = {
  boolean: ["equal", false],
  dateTime: ["after", ""],
  number: ["smaller", 0],
  string: ["equal", ""],
};

// The first form converts nothing but dates.
function meetsRule(type, first, rule) {
  const [usual, empty] = FIRST_DEFAULTS[type] ?? lack(`conditions of the type \`${type}\``);
  const operation = read(rule, "operation", usual);
  const isTextual = /contains|With|regex/i.test(operation);
  const sides = [read(first, "value1", empty), read(rule, "value2", empty)].map((value) => {
    if (type === "dateTime") return converted(value ?? "", type, "a condition");
    return isTextual ? String(value || "") : value;
  });
  return holds(operation, ...sides);
}
