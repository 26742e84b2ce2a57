// The Rename Keys node.
function renameMatching(value, pattern, replacement, depth) {
  for (const key of isNested(value) ? Object.keys(value) : []) {
    if (depth !== 0) renameMatching(value[key], pattern, replacement, depth - 1);
    const name = Array.isArray(value) ? key : key.replace(pattern, replacement);
    if (name === key) continue;
    value[name] = value[key];
    delete value[key];
  }
}

function main() {
  return forEachItem(() => {
    const { keys, additionalOptions } = resolve(job.parameters);
    const json = copyOf(job.items[current]);
    for (const { currentKey, newKey } of keys?.key ?? []) {
      const value = currentKey && newKey && currentKey !== newKey ? fieldOf(job.items[current], currentKey) : undefined;
      if (value === undefined) continue;
      putField(json, newKey, copyOf(value));
      dropField(json, currentKey);
    }
    for (const { searchRegex = "", replaceRegex = "", options = {} } of additionalOptions?.regexReplacement?.replacements ?? []) {
      renameMatching(json, new RegExp(searchRegex, options.caseInsensitive ? "i" : ""), replaceRegex, options.depth ?? -1);
    }
    return [{ json, binary: inputItems[current].binary }];
  });
}
