// Split Out: an item for each element of a field.
function elementsOf(json, name, isPlain) {
  const value = fieldOf(json, name, isPlain);
  if (value === undefined) return isListsBefore(2.1) ? refuse(`the item has no field \`${name}\``) : [];
  if (isListsBefore(2) ? !Array.isArray(value) : isListsBefore(2.2) && !isNested(value)) refuse(`the field \`${name}\` is not a list`);
  return isNested(value) ? Object.values(value) : [value];
}

function split({ json, binary }, from) {
  current = from;
  const { fieldToSplitOut, include = "noOtherFields", fieldsToInclude, options = {} } = resolve({ fieldToSplitOut: "", ...job.parameters });
  if (typeof fieldToSplitOut !== "string") refuse("the field to split out has to be a name, and not the field's value");
  const names = isListsBefore(2) ? [fieldToSplitOut] : fieldToSplitOut.split(",").map((name) => name.trim().replace(/^\$json\./, ""));
  const targets = namesIn(options.destinationFieldName);
  if (targets.length && targets.length !== names.length) refuse("it needs as many destination fields as fields to split out");
  const isPlain = options.disableDotNotation;
  const spreads = include === "noOtherFields" && !targets.length && names.length === 1;
  const parts = [];
  const part = (index) => (parts[index] ??= { json: {}, from });
  names.forEach((name, position) => {
    if (name === "$binary") {
      Object.entries(binary ?? {}).forEach(([key, file], index) => (part(index).binary = { [key]: file }));
      return;
    }
    elementsOf(json, name, isPlain).forEach((element, index) => {
      const isSpread = spreads && (isNested(element) || (element === null && isListsBefore(2)));
      Object.assign(part(index).json, isSpread ? element : { [targets[position] ?? name]: element });
    });
  });
  const withOthers = {
    noOtherFields: (own) => own,
    allOtherFields: (own) => {
      const others = copyOf(json);
      for (const name of names) dropField(others, name, isPlain);
      return { ...others, ...own };
    },
    selectedOtherFields: (own) => {
      const listed = someNames(fieldsToInclude, "include").filter((name) => !(isListsBefore(2) && name === names[0]));
      const others = Object.fromEntries(listed.map((name) => [name, fieldOf(json, name, isPlain)]));
      return isListsBefore(2) ? { ...others, ...own } : { ...own, ...others };
    },
  };
  const complete = chosen(withOthers, include, "choice of other fields");
  return parts.map((each) => ({ ...each, json: complete(each.json), binary: each.binary ?? (options.includeBinary ? binary : undefined) }));
}

const main = () => inputItems.flatMap(split);
