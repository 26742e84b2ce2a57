// Aggregate: one item with lists of all the items' fields.
function listsOfFields({ fieldsToAggregate, options = {} }) {
  const { disableDotNotation: isPlain, keepMissing, mergeLists } = options;
  const rows = fieldsToAggregate ? (fieldsToAggregate.fieldToAggregate ?? refuse("it names no field to aggregate")) : [{}];
  const json = {};
  const taken = new Set();
  for (const { fieldToAggregate: name = "", renameField, outputFieldName = "" } of rows) {
    const label = renameField ? outputFieldName : name;
    if (taken.has(label)) refuse(`it gives the field \`${label}\` twice`);
    taken.add(label);
    if (typeof name !== "string") refuse("a field to aggregate has to be a name, and not the field's value");
    if (isListsBefore(2.1) && !(keepMissing && name)) needField(name, isPlain);
    if (!name) continue;
    let values = job.items.map((item) => fieldOf(item, name, isPlain));
    const isGiven = (value) => value !== null && value !== undefined;
    if (!keepMissing) values = values.filter(isGiven).map((value) => (Array.isArray(value) ? value.filter(isGiven) : value));
    putField(json, (renameField && outputFieldName) || (isPlain ? name : name.split(".").pop()), mergeLists ? values.flat() : values, isPlain);
  }
  return { json, from: [...job.items.keys()] };
}

function listOfItems({ destinationFieldName = "data", include, fieldsToInclude, fieldsToExclude }) {
  const isChoice = include === "specifiedFields";
  const listed = namesIn(isChoice ? fieldsToInclude : include === "allFieldsExcept" ? fieldsToExclude : []);
  const cut = (json) => Object.fromEntries(Object.entries(json).filter(([key]) => listed.includes(key) === isChoice));
  const items = listed.length ? handedOn().map((item) => ({ ...item, json: cut(item.json) })).filter((item) => !isEmpty(item.json)) : handedOn();
  return { json: { [destinationFieldName]: items.map((item) => item.json) }, from: items.map((item) => item.from) };
}

function gatheredFiles(from, keepOnlyUnique) {
  const files = {};
  const kindOf = (file) => [file.mimeType, file.fileType, file.fileSize, file.fileExtension];
  for (const [name, file] of from.flatMap((index) => Object.entries(inputItems[index].binary ?? {}))) {
    if (keepOnlyUnique && Object.values(files).some((other) => isSame(kindOf(file), kindOf(other)))) continue;
    let key = name;
    for (let number = 1; Object.hasOwn(files, key); number++) key = `${name}_${number}`;
    files[key] = file;
  }
  return files;
}

function main() {
  const settings = resolve(job.parameters);
  const { aggregate = "aggregateIndividualFields", options = {} } = settings;
  const item = chosen({ aggregateIndividualFields: listsOfFields, aggregateAllItemData: listOfItems }, aggregate, "mode")(settings);
  return [{ ...item, binary: options.includeBinaries ? gatheredFiles(item.from, options.keepOnlyUnique) : {} }];
}
