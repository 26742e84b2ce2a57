// The Set node, also called Edit Fields.
const { parameters } = job;
const options = parameters.options ?? {};

const assignments = parameters.assignments?.assignments ?? [];
const isPlain = options.dotNotation === false;

function included() {
  const { version } = job.node;
  const keeps = version < 3 ? !read(parameters, "keepOnlySet") : version < 3.3 || read(parameters, "includeOtherFields");
  return keeps ? read(parameters, "include", "all") : "none";
}

function kept(include) {
  const own = copyOf(job.items[current]);
  for (const name of include === "except" ? namesIn(read(parameters, "excludeFields")) : []) dropField(own, name, isPlain);
  if (include === "all" || include === "except") return own;
  const selected = {};
  for (const name of include === "selected" ? namesIn(read(parameters, "includeFields")) : []) {
    putField(selected, isPlain ? name : name.split(".").pop(), fieldOf(own, name, isPlain), isPlain);
  }
  return selected;
}

function files(include) {
  const { version } = job.node;
  const { binary } = inputItems[current];
  const keeps = version >= 3 && version < 3.4 ? options.includeBinary : include !== "none" && !options.stripBinary;
  const assigned = assignments.filter((row) => row.type === "binary").map((row) => {
    const value = read(row, "value", "");
    return [read(row, "name", ""), isObject(value) ? value : (binary?.[value] ?? refuse(`the item has no file \`${value}\``))];
  });
  return { ...(keeps ? binary : {}), ...Object.fromEntries(assigned) };
}

function typed(name, value, type) {
  if (type === "string" && job.node.version < 3.2 && (value === undefined || value === null)) {
    if (job.node.version === 3) return [name, String(value)];
    if (!options.ignoreConversionErrors) refuse(`the field \`${name}\` needs the type string, but has no value`);
  }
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
    const rows = assignments.filter((row) => row.type !== "binary");
    return rows.map((row) => typed(read(row, "name", ""), read(row, "value", ""), row.type ?? "string"));
  }
  return (parameters.fields?.values ?? []).map((row) => {
    const key = row.type ?? "stringValue";
    return typed(read(row, "name", ""), read(row, key, key === "booleanValue" ? "true" : ""), key.replace("Value", ""));
  });
}

function main() {
  return forEachItem(() => {
    const include = included();
    const json = kept(include);
    for (const [name, value] of fields()) putField(json, name, value, isPlain);
    return [{ json, binary: files(include) }];
  });
}
