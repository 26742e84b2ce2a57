// The Sort node.
function byFields({ sortFieldsUi, options = {} }) {
  const rows = sortFieldsUi?.sortField ?? [];
  if (!rows.length) refuse("it names no field to sort by");
  const keys = rows.map(({ fieldName = "", order }) => {
    needField(fieldName, options.disableDotNotation);
    const value = ({ json }) => {
      const found = fieldOf(json, fieldName, options.disableDotNotation);
      return typeof found === "string" ? found.toLowerCase() : found;
    };
    return { value, direction: order === "descending" ? -1 : 1 };
  });
  return handedOn().sort(inOrderOf(keys));
}

function byCode({ code = lack("the sample code of the Sort node") }) {
  if (!/\breturn\b/.test(code)) refuse("its code has no `return`");
  globalThis.items = handedOn();
  return items.sort(new Function("a", "b", code));
}

function shuffled() {
  const drawn = handedOn().map((item) => [Math.random(), item]);
  return drawn.sort(([one], [other]) => one - other).map(([, item]) => item);
}

function main() {
  const settings = resolve(job.parameters);
  return chosen({ simple: byFields, code: byCode, random: shuffled }, settings.type ?? "simple", "kind of sorting")(settings);
}
