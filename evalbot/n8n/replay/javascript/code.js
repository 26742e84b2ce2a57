// The Code, Function and FunctionItem nodes, and the Code tool.
const ITEM_KEYS = ["json", "binary", "pairedItem", "error", "index"];

const requester = (isOld) => async (first, more) => {
  const given = typeof first === "string" ? { url: first, ...more } : first;
  const { uri, url = uri, baseURL, method = "GET", qs: query = {}, headers = {}, body = null, ...options } = given;
  if (ArrayBuffer.isView(body)) lack("a request whose `body` is binary");
  const isWhole = !baseURL || /^\w+:\/\//.test(url);
  const place = isWhole ? url : [baseURL.replace(/\/+$/, ""), url?.replace(/^\/+/, "")].filter(Boolean).join("/");
  const request = { method: method.toUpperCase(), url: place ?? "", query, headers, body };
  const { value, error } = await host.call("http", JSON.parse(JSON.stringify({ request, options, isOld })));
  if (error) throw Object.assign(new Error(error.message), error);
  return value;
};

const helpers = partial("this.helpers", {
  httpRequest: requester(false),
  request: requester(true),
  getBinaryDataBuffer: async (index, name) => {
    const file = isObject(name) ? name : inputItems[index]?.binary?.[name];
    if (!file) throw new Error(`item ${index} has no file \`${name}\``);
    return Buffer.from(file.data, "base64");
  },
  prepareBinaryData: (content, name, type) => host.call("file", [Buffer.from(content).toString("base64"), name ?? null, type ?? null]),
  returnJsonArray: (value) => [value].flat().map((json) => (json?.json ? json : { json })),
});
const LATER_MEMBERS = /^(\$|get[A-Z]|evaluateExpression$|continueOnFail$|logger$|sendMessageToUI$)/;
const self = partial("this", { helpers, getWorkflowStaticData: getStaticData }, (key) =>
  LATER_MEMBERS.test(key) ? lack(`\`this.${key}\``) : undefined,
);

function jsonOf(item, index) {
  if (isObject(item.json)) return item.json;
  throw new Refusal(`the \`json\` of the returned item ${index} is not an object`);
}

function filesOf({ binary }) {
  if (binary === undefined || (isObject(binary) && Object.values(binary).every(isObject))) return binary;
  throw new Refusal("the `binary` of a returned item is not an object of files");
}

function linksOf(item) {
  const links = [item.pairedItem].flat().map((link) => link?.item ?? link).filter(Number.isInteger);
  return links.length ? links : null;
}

function allReturned(value) {
  if (value === null) return [];
  const list = Array.isArray(value) ? value : [value];
  if (!list.every((item) => typeof item === "object" && item !== null)) {
    throw new Refusal("the code has to return an object, or a list of them: one for each item");
  }
  const keys = list.flatMap(Object.keys);
  const areItems = Array.isArray(value) && keys.some((key) => ITEM_KEYS.includes(key));
  const odd = areItems && job.node.role === "code" && keys.find((key) => !ITEM_KEYS.includes(key));
  if (odd) {
    const reserved = keys.find((key) => ITEM_KEYS.includes(key));
    throw new Refusal(`a returned item has \`${odd}\` where one has n8n's \`${reserved}\`: put the data under \`json\``);
  }
  return list
    .map((item) => (keys.includes("json") ? item : { json: item }))
    .map((item, index) => ({ json: jsonOf(item, index), binary: filesOf(item), from: linksOf(item) }));
}

function oneReturned(value) {
  if (value === undefined || value === null) return [];
  if (!isObject(value)) throw new Refusal("the code has to return one object for each item");
  const isItem = job.node.role === "code" && value.json !== undefined;
  // Copied now, since the next item's code may change what it shares with this one.
  const binary = job.node.role === "code" ? filesOf(value) : inputItems[current].binary;
  return [JSON.parse(JSON.stringify({ json: isItem ? jsonOf(value, current) : value, binary, from: current }))];
}

// What the code throws may become an item. What n8n refuses to take from it never does.
async function attempt(take) {
  let value;
  try {
    value = await body.call(self);
    if (value === undefined && job.node.role === "functionItem") throw new Refusal("the code returned nothing");
  } catch (error) {
    return [failedItem(error)];
  }
  return take(value);
}

async function answerAsTool() {
  current = job.tool.index;
  globalThis.query = job.tool.query;
  const answer = await body.call(self);
  if (typeof answer === "string" || typeof answer === "number") return String(answer);
  throw new Refusal(`a Code tool has to return a text, not ${typeof answer}`);
}

async function main() {
  if (job.tool) return answerAsTool();
  globalThis.helpers = helpers;
  if (job.node.role !== "code") {
    globalThis.getWorkflowStaticData = getStaticData;
    for (const name of ["getNodeParameter", "getBinaryData", "getBinaryDataAsync", "setBinaryData", "setBinaryDataAsync"]) {
      provide(globalThis, name, () => lack(`\`${name}\``));
    }
  }
  if (!job.each) {
    globalThis.items = inputItems;
    return attempt(allReturned);
  }
  const items = [];
  for (current = 0; current < inputItems.length; current++) {
    globalThis.item = job.node.role === "code" ? inputItems[current] : inputItems[current].json;
    items.push(...(await attempt(oneReturned)));
  }
  return items;
}
