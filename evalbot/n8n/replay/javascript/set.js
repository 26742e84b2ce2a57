// The Set node, also called Edit Fields.
const { parameters } = job;
const options = parameters.options ?? {};

const pathOf = (name) => (options.dotNotation === false ? [name] : String(name).replace(/\[(\d+)\]/g, ".$1").split("."));
const valueAt = (json, path) => path.reduce((value, key) => value?.[key], json);

function put(json, name, value) {
  const path = pathOf(name);
  let holder = json;
  path.slice(0, -1).forEach((key, index) => {
    const fresh = /^\d+$/.test(path[index + 1]) ? [] : {};
    holder = holder[key] = typeof holder[key] === "object" ? (holder[key] ?? fresh) : fresh;
  });
  holder[path[path.length - 1]] = value;
}

function kept() {
  const own = JSON.parse(JSON.stringify(job.items[current]));
  const { version } = job.node;
  const keeps = version < 3 ? !read(parameters, "keepOnlySet") : version < 3.3 || read(parameters, "includeOtherFields");
  const include = keeps ? read(parameters, "include", "all") : "none";
  const listed = (key) => String(read(parameters, key, "")).split(",").map((name) => name.trim()).filter(Boolean);
  if (include === "except") {
    for (const path of listed("excludeFields").map(pathOf)) delete valueAt(own, path.slice(0, -1))?.[path[path.length - 1]];
  }
  if (include === "all" || include === "except") return own;
  const selected = {};
  for (const name of include === "selected" ? listed("includeFields") : []) {
    put(selected, pathOf(name).pop(), valueAt(own, pathOf(name)));
  }
  return selected;
}

function typed(name, value, type) {
  try {
    return [name, converted(value, type, `the field \`${name}\``) ?? null];
  } catch (error) {
    if (options.ignoreConversionErrors) return [name, value];
    throw error;
  }
}

// Inside the JSON of this mode, an expression's object is written as JSON too.
function rawFields() {
  const template = parameters.jsonOutput ?? lack("the sample JSON of the Set node");
  const isMixed = typeof template === "string" && template.startsWith("=") && template.split("{{").length > 1;
  const asText = (_, source) => [evaluate(source)].map((v) => (typeof v === "object" && !isDate(v) ? JSON.stringify(v) : String(v)))[0];
  const isLone = isMixed && /^=\{\{((?!\}\})[^])*\}\}$/.test(template);
  const value = isMixed && !isLone ? template.slice(1).replace(/\{\{([^]*?)\}\}/g, asText) : resolve(template);
  return Object.entries(converted(value ?? "", "object", "the JSON output"));
}

function fields() {
  const { version } = job.node;
  if (version < 3) {
    const usual = { boolean: false, number: 0, string: "" };
    return Object.entries(usual).flatMap(([type, empty]) =>
      (parameters.values?.[type] ?? []).map((row) => {
        const value = read(row, "value", empty);
        const isNumeric = type === "number" && version >= 2 && typeof value === "string" && !Number.isNaN(Number(value));
        return [read(row, "name", "propertyName"), type === "boolean" ? Boolean(value) : isNumeric ? Number(value) : value];
      }),
    );
  }
  if (parameters.mode === "raw") return rawFields();
  if (version >= 3.3) {
    const rows = parameters.assignments?.assignments ?? [];
    if (rows.some((row) => row.type === "binary")) lack("a field of `binary` data");
    return rows.map((row) => typed(read(row, "name", ""), read(row, "value", ""), row.type ?? "string"));
  }
  return (parameters.fields?.values ?? []).map((row) => {
    const key = row.type ?? "stringValue";
    return typed(read(row, "name", ""), read(row, key, key === "booleanValue" ? "true" : ""), key.replace("Value", ""));
  });
}

function main() {
  return forEachItem(() => {
    const json = kept();
    for (const [name, value] of fields()) put(json, name, value);
    return [{ json }];
  });
}
