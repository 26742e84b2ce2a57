// `$jmespath`, after the JMESPath specification. A query is compiled to a function of a value.
const searchJson = (() => {
  const TOKEN = /\s*([A-Za-z_]\w*|-?\d+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`|\[[?\]]|\|\||&&|[<>=!]=|\S)/gs;
  const POWER = { "|": 1, "||": 2, "&&": 3, "==": 5, "!=": 5, "<": 5, "<=": 5, ">": 5, ">=": 5, "[]": 9, "*": 20, "[?": 21, ".": 40, "!": 45, "{": 50, "[": 55 };
  const kind = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
  const isTrue = (value) => (typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== false && value !== "");
  const canonical = (value) => JSON.stringify(value, (_, part) => (isObject(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part));
  const itself = (value) => value;
  const valuesOf = (value) => (isObject(value) ? Object.values(value) : null);
  const ofList = (change) => (value) => (Array.isArray(value) ? change(value) : null);
  const COMPARISONS = {
    "==": (a, b) => canonical(a) === canonical(b),
    "!=": (a, b) => canonical(a) !== canonical(b),
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
  };

  function sortedBy(list, key) {
    const kinds = [...new Set(list.map((item) => kind(key(item))))].join();
    if (!["", "number", "string"].includes(kinds)) throw new TypeError(`JMESPath cannot order values of the types ${kinds}`);
    return [...list].sort((a, b) => (key(a) < key(b) ? -1 : Number(key(a) > key(b))));
  }

  const greatest = (list, key) => sortedBy(list, key).reduce((best, item) => (key(item) > key(best) ? item : best), list[0] ?? null);
  const least = (list, key) => sortedBy(list, key)[0] ?? null;
  const added = (list) => list.reduce((all, number) => all + number, 0);
  // Each with the types of its arguments. `numbers` is a list of them, and `...` repeats the last.
  const FUNCTIONS = {
    abs: ["number", Math.abs],
    avg: ["numbers", (list) => (list.length ? added(list) / list.length : null)],
    ceil: ["number", Math.ceil],
    contains: ["array|string any", (within, part) => within.includes(part)],
    ends_with: ["string string", (text, end) => text.endsWith(end)],
    floor: ["number", Math.floor],
    join: ["string strings", (glue, list) => list.join(glue)],
    keys: ["object", Object.keys],
    length: ["array|string|object", (value) => Object.keys(value).length],
    map: ["function array", (change, list) => list.map((item) => change(item))],
    max: ["numbers|strings", (list) => greatest(list, itself)],
    max_by: ["array function", greatest],
    merge: ["object...", (...objects) => Object.assign({}, ...objects)],
    min: ["numbers|strings", (list) => least(list, itself)],
    min_by: ["array function", least],
    not_null: ["any...", (...values) => values.find((value) => value !== null) ?? null],
    reverse: ["array|string", (value) => (Array.isArray(value) ? [...value].reverse() : value.split("").reverse().join(""))],
    // n8n's library sorts numbers by their spelling.
    sort: ["numbers|strings", (list) => [...list].sort()],
    sort_by: ["array function", sortedBy],
    starts_with: ["string string", (text, start) => text.startsWith(start)],
    sum: ["numbers", added],
    to_array: ["any", (value) => (Array.isArray(value) ? value : [value])],
    to_number: ["any", (value) => (["number", "string"].includes(typeof value) && !Number.isNaN(+value) ? +value : null)],
    to_string: ["any", (value) => (typeof value === "string" ? value : JSON.stringify(value))],
    type: ["any", kind],
    values: ["object", Object.values],
  };

  function call(name, args) {
    if (!Object.hasOwn(FUNCTIONS, name)) throw new Error(`JMESPath has no function ${name}()`);
    const [signature, work] = FUNCTIONS[name];
    const wanted = signature.replace("...", "").split(" ");
    const fits = (value) => (type) => ["any", kind(value)].includes(type) || (type.endsWith("s") && Array.isArray(value) && value.every((item) => `${kind(item)}s` === type));
    const hasCount = signature.endsWith("...") ? args.length > 0 : args.length === wanted.length;
    if (hasCount && args.every((value, index) => (wanted[index] ?? wanted[0]).split("|").some(fits(value)))) return work(...args);
    throw new TypeError(`${name}() takes ${signature}, and got ${args.map(kind).join(" ")}`);
  }

  function sliced(list, [start, stop, step = 1]) {
    if (step === 0) throw new Error("a slice's step cannot be 0");
    const [low, high] = step > 0 ? [0, list.length] : [-1, list.length - 1];
    const bound = (index, usual) => (index === undefined ? usual : Math.min(Math.max(index < 0 ? index + list.length : index, low), high));
    const items = [];
    const end = bound(stop, step > 0 ? high : low);
    for (let index = bound(start, step > 0 ? low : high); (end - index) * step > 0; index += step) items.push(list[index]);
    return items;
  }

  function literal(text) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }

  function compiled(query) {
    const tokens = [...query.matchAll(TOKEN)].map((match) => match[1]);
    const skip = (token) => tokens[0] === token && tokens.shift();
    const unexpected = (token = "end") => {
      throw new SyntaxError(`unexpected ${token} in the JMESPath query ${query}`);
    };
    const expect = (token) => skip(token) || unexpected(tokens[0]);
    const nameOf = (token = "") => (/^[A-Za-z_]/.test(token) ? token : /^"./.test(token) ? JSON.parse(token) : unexpected(token));
    const isNumber = () => /^-?\d/.test(tokens[0]);
    const then = (left, right) => (value) => right(left(value));

    function listed(end, entry = () => expression(0)) {
      const entries = [entry()];
      while (skip(",")) entries.push(entry());
      expect(end);
      return entries;
    }

    function selection() {
      const parts = listed("]");
      return (value) => (value === null ? null : parts.map((part) => part(value)));
    }

    function afterDot(power) {
      if (skip("[")) return selection();
      if (skip("{")) return prefix("{");
      return /^[A-Za-z_"*]/.test(tokens[0] ?? "") ? expression(power) : unexpected(tokens[0]);
    }

    // What follows is applied to each element of the list.
    function projection(list, power) {
      const each = (POWER[tokens[0]] ?? 0) < 10 ? itself : skip(".") ? afterDot(power) : /^\[/.test(tokens[0]) ? expression(power) : unexpected(tokens[0]);
      return then(list, ofList((items) => items.map((item) => each(item)).filter((item) => item !== null)));
    }

    function bracket(left) {
      if (skip("*")) return expect("]") && projection(left, POWER["*"]);
      const numbers = [];
      do numbers.push(isNumber() ? Number(tokens.shift()) : undefined);
      while (numbers.length < 3 && skip(":"));
      expect("]");
      if (numbers.length > 1) return projection(then(left, ofList((list) => sliced(list, numbers))), POWER["*"]);
      return then(left, ofList((list) => list[numbers[0] < 0 ? list.length + numbers[0] : numbers[0]] ?? null));
    }

    function prefix(token = unexpected()) {
      if (token === "@") return itself;
      if (/^'./s.test(token)) return () => token.slice(1, -1).replace("\\'", "'");
      if (/^`./s.test(token)) return () => literal(token.slice(1, -1).replace("\\`", "`").trimStart());
      if (token === "!") return then(expression(POWER["!"]), (value) => !isTrue(value));
      if (token === "*") return projection(valuesOf, POWER["*"]);
      if (token === "[]" || token === "[?") return infix(token, itself);
      if (token === "[") return isNumber() || tokens[0] === ":" || (tokens[0] === "*" && tokens[1] === "]") ? bracket(itself) : selection();
      if (token === "(" || token === "&") {
        const inner = expression(0);
        return token === "&" ? () => inner : expect(")") && inner;
      }
      if (token === "{") {
        const pairs = listed("}", () => [nameOf(tokens.shift()), expect(":") && expression(0)]);
        return (value) => (value === null ? null : Object.fromEntries(pairs.map(([key, part]) => [key, part(value)])));
      }
      const name = nameOf(token);
      if (!skip("(")) return (value) => (isObject(value) && Object.hasOwn(value, name) ? value[name] : null);
      const args = skip(")") ? [] : listed(")");
      return (value) => call(name, args.map((argument) => argument(value)));
    }

    function infix(token, left) {
      if (token === ".") return then(left, skip("*") ? projection(valuesOf, POWER[token]) : afterDot(POWER[token]));
      if (token === "[") return bracket(left);
      if (token === "[]") return projection(then(left, ofList((list) => list.flat())), POWER[token]);
      if (token === "[?") {
        const test = expression(0);
        return expect("]") && projection(then(left, ofList((list) => list.filter((item) => isTrue(test(item))))), POWER[token]);
      }
      const right = POWER[token] <= 5 ? expression(POWER[token]) : unexpected(token);
      if (token === "|") return then(left, right);
      if (Object.hasOwn(COMPARISONS, token)) return (value) => COMPARISONS[token](left(value), right(value));
      return (value) => [left(value)].map((first) => (isTrue(first) === (token === "||") ? first : right(value)))[0];
    }

    function expression(power) {
      let left = prefix(tokens.shift());
      while (power < POWER[tokens[0]]) left = infix(tokens.shift(), left);
      return left;
    }

    const whole = expression(0);
    return tokens.length ? unexpected(tokens[0]) : whole;
  }

  return (data, query) => {
    if (typeof data !== "object" || typeof query !== "string") throw new Refusal("`$jmespath` takes an object or a list, and a query");
    return compiled(query)(JSON.parse(JSON.stringify(data ?? {})));
  };
})();

HELPERS.$jmespath = HELPERS.$jmesPath = () => searchJson;
