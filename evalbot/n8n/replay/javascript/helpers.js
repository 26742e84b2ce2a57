// n8n's helpers, as globals. `job` describes the node and its input, `host` takes calls to evalbot,
// `body` is the node's code, and `origin` is an error that was made on that code's first line.
// These files are joined into one line: end each statement with a semicolon, and give each
// comment a line of its own.
const isQuickJs = typeof InternalError === "function";
for (const name of "tools models score job prelude fetch URL URLSearchParams process crypto global".split(" ")) {
  delete globalThis[name];
}

// The position of the item that is being worked on.
let current = 0;

// n8n's own refusal, which even an expression does not swallow.
class Refusal extends Error {}
// One that fails even a node which is set to go on.
class Rejection extends Refusal {}

// The host ends the replay when it gets the call, whatever the code does about the error.
function abandon(why, detail) {
  host.call(why, detail).catch(() => {});
  throw new Refusal(detail);
}

const lack = (what) => abandon("error", `the node uses ${what}, which evalbot lacks`);
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function once(make) {
  let made;
  return () => (made ??= make());
}

function provide(holder, name, get) {
  const set = (value) => Object.defineProperty(holder, name, { value, writable: true, enumerable: true, configurable: true });
  Object.defineProperty(holder, name, { get, set, configurable: true });
  return holder;
}

// An object whose other members are errors, never undefined.
function partial(label, members, missing = (key) => lack(`\`${label}.${key}\``)) {
  const isOwnAffair = (key) => typeof key === "symbol" || key === "then" || key === "toJSON";
  return new Proxy(members, {
    get: (_, key) => (isOwnAffair(key) || Object.hasOwn(members, key) || key in {} ? members[key] : missing(key)),
  });
}

function given(key) {
  const advice = (name) => `give the eval \`inputs: {${key}: {${name}: …}}\`, with null if it is not set`;
  const values = Object.entries(job.inputs[key] ?? {}).map(([name, value]) => [name, value ?? undefined]);
  return partial(key, Object.fromEntries(values), (name) =>
    abandon("error", `the node reads \`$${key}.${name}\`: ${advice(name)}`),
  );
}

const nodeRequire = once(() => borrowRequire.get?.() ?? borrowRequire.value);

function load(name, label = `the module \`${name}\``) {
  const remedy = "start Docker, or install Node and use `--sandbox local`, where code can reach your files and your network";
  if (isQuickJs) abandon("error", `the node uses ${label}, which needs Node; this sandbox has only QuickJS: ${remedy}`);
  for (const find of [nodeRequire, () => nodeRequire()("module").createRequire(`${job.folder}/`)]) {
    try {
      return find()(name);
    } catch (error) {
      if (!/MODULE_NOT_FOUND|ERR_ACCESS_DENIED/.test(error?.code)) throw error;
    }
  }
  const advice = `add \`npm install ${name}\` to \`sandbox.setup\`; without Docker, run that here`;
  return abandon("error", `the node uses ${label}, which the sandbox lacks: ${advice}`);
}

const luxon = once(() => {
  const library = load("luxon", "Luxon");
  library.Settings.defaultZone = job.timezone;
  return library;
});

const BUILT_IN = new Set(
  `assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain events fs http http2
  https inspector module net os path perf_hooks process punycode querystring readline repl stream string_decoder timers tls
  tty url util v8 vm wasi worker_threads zlib`.split(/\s+/),
);

// n8n refuses Node's own modules, unless its environment lists them.
function required(name) {
  const bare = name.replace(/^node:/, "");
  const allowed = String(job.inputs.env?.NODE_FUNCTION_ALLOW_BUILTIN ?? "").split(",").map((each) => each.trim());
  if (BUILT_IN.has(bare.split("/")[0]) && !["*", name, bare].some((each) => allowed.includes(each))) {
    const setting = `inputs: {env: {NODE_FUNCTION_ALLOW_BUILTIN: ${bare}}}`;
    throw new Error(`n8n does not allow the module \`${name}\` by default; if yours does, give the eval \`${setting}\``);
  }
  return name === "luxon" ? luxon() : load(name);
}

function asItem({ json, binary }) {
  for (const [name, file] of Object.entries(binary ?? {})) {
    const advice = `the node reads the content of the file \`${name}\`: give it \`text\` or \`data\` in its fixture`;
    if (isObject(file) && !("data" in file)) provide(file, "data", () => abandon("error", advice));
  }
  return binary ? { json, binary } : { json };
}

const inputItems = job.items.map((json, item) => ({ ...asItem({ json, binary: job.files[item] }), pairedItem: { item } }));
// As `$binary` has them.
const withoutContent = (files = {}) =>
  Object.fromEntries(Object.entries(files).map(([name, file]) => [name, Object.fromEntries(Object.entries(file).filter(([key]) => key !== "data"))]));
const nodesByName = new Map();

function nodeNamed(name) {
  if (!Object.hasOwn(job.nodes, name)) throw new Refusal(`there is no node \`${name}\``);
  const node = job.nodes[name] ?? abandon("stale", name);
  if (!nodesByName.has(name)) {
    nodesByName.set(name, { ...node, runs: node.runs.map((outputs) => outputs.map((items) => items.map(asItem))) });
  }
  return nodesByName.get(name);
}

function nodeThatRan(name) {
  const node = nodeNamed(name);
  if (!node.runs.length) throw new Refusal(`the node \`${name}\` has not run`);
  return node;
}

function itemsOf(name, branch, run = -1) {
  const node = nodeThatRan(name);
  const outputs = node.runs[run === -1 ? node.runs.length - 1 : run];
  if (!outputs && !job.isWhole) lack(`a later run of \`${name}\`, and a fixture is one run`);
  if (!outputs) throw new Refusal(`\`${name}\` has no run ${run}`);
  return outputs[branch ?? node.branch] ?? [];
}

function linkedItem(name, index) {
  const node = nodeThatRan(name);
  if (!(index in inputItems)) throw new Refusal(`there is no input item ${index}`);
  const origin = node.origins[index];
  if (origin in node.linked) return asItem(node.linked[origin]);
  const which = `which of the items of \`${name}\` the input's item ${index} came from`;
  if (origin === "several") throw new Refusal(`it is unclear ${which}: it is linked to several`);
  if (origin === "lost") throw new Refusal(`no link says ${which}: a node in between has to set \`pairedItem\``);
  return abandon("error", `nothing says ${which}: give it a fixture with one item, or one for each input item`);
}

// What a loop keeps between its runs. A fixture has none.
const contextOf = (context) => context ?? lack("the `context` of a node that is not replayed as a loop");

function otherNode(name) {
  const node = nodeNamed(name);
  return partial("$(…)", {
    all: (branch, run) => itemsOf(name, branch, run),
    first: (branch, run) => itemsOf(name, branch, run)[0],
    last: (branch, run) => itemsOf(name, branch, run).slice(-1)[0],
    itemMatching: (index) => linkedItem(name, index),
    pairedItem: (index = current) => linkedItem(name, index),
    get item() {
      return linkedItem(name, current);
    },
    get context() {
      return contextOf(node.context);
    },
    isExecuted: node.runs.length > 0,
  });
}

// The older way, by position and not by link.
function nodesAt(position) {
  return partial("$node", {}, (name) =>
    partial("$node[…]", {
      get json() {
        const item = itemsOf(name)[position()];
        if (!item) throw new Refusal(`\`${name}\` has no item ${position()}`);
        return item.json;
      },
      get data() {
        return this.json;
      },
      get binary() {
        return withoutContent(itemsOf(name)[position()]?.binary);
      },
      get context() {
        return contextOf(nodeNamed(name).context);
      },
      get runIndex() {
        return nodeNamed(name).runs.length - 1;
      },
    }),
  );
}

function forAllItems(name, method) {
  return (...args) => {
    if (job.each && job.node.role === "code") {
      throw new Rejection(`\`$input.${name}()\` is not for code that runs once for each item`);
    }
    return method(...args);
  };
}

const input = partial("$input", {
  all: forAllItems("all", () => inputItems),
  first: forAllItems("first", () => inputItems[0]),
  last: forAllItems("last", () => inputItems.slice(-1)[0]),
  get item() {
    return inputItems[current];
  },
  get context() {
    return contextOf(job.context);
  },
});

const staticData = once(() => ({ global: {}, node: {}, ...job.inputs.staticData }));
let usedStaticData = false;

function getStaticData(scope) {
  if (scope !== "global" && scope !== "node") throw new Error("static data is `global` or `node`");
  usedStaticData = true;
  return staticData()[scope];
}

const HELPERS = {
  $: () => otherNode,
  $input: () => input,
  $json: () => inputItems[current]?.json,
  $data: () => inputItems[current]?.json,
  $binary: () => withoutContent(inputItems[current]?.binary),
  $node: () => nodesAt(() => current),
  $items: () => (name, branch, run) => (name === undefined ? inputItems : itemsOf(name, branch ?? 0, run)),
  $item: () => (index) => partial("$item(…)", { $node: nodesAt(() => index), $json: inputItems[index]?.json }),
  $itemIndex: () => current,
  $position: () => current,
  $runIndex: () => job.run,
  $nodeVersion: () => job.node.version,
  $prevNode: () => partial("$prevNode", job.previous ?? {}),
  $workflow: () => partial("$workflow", { id: "evalbot", name: job.workflow, active: true, ...job.inputs.workflow }),
  $execution: () => partial("$execution", { id: "1", mode: "production", ...job.inputs.execution }),
  $env: () => given("env"),
  $vars: () => given("vars"),
  $getWorkflowStaticData: () => getStaticData,
  $now: () => luxon().DateTime.now(),
  $today: () => luxon().DateTime.now().startOf("day"),
  DateTime: () => luxon().DateTime,
  Duration: () => luxon().Duration,
  Interval: () => luxon().Interval,
};

function lineOf(error) {
  if (!origin) return undefined;
  const [, file, first] = /([^\s(]+?):(\d+)(?::\d+)?\)?$/m.exec(origin.stack);
  const lines = String(error?.stack).split(`${file}:`).slice(1).map((rest) => parseInt(rest) - first + 1);
  return lines.find((line) => line > 0 && line <= job.lines);
}

function describe(error) {
  const isError = typeof error?.message === "string";
  const name = !isError ? "Uncaught " : error instanceof Refusal ? "" : `${error.name ?? "Error"}: `;
  const line = lineOf(error);
  const places = [line && `line ${line}`, job.items.length > 1 && job.each && `item ${current}`];
  const where = places.filter(Boolean).join(", ");
  return `${name}${isError ? error.message : JSON.stringify(error)}`.slice(0, 1000) + (where && ` (${where})`);
}

// The item that a node gives in place of failing, if it is set to go on.
function failedItem(error) {
  if (job.onError === "stop" || error instanceof Rejection) throw error;
  const line = lineOf(error);
  const json = { error: `${error?.message ?? error}${line ? ` [line ${line}]` : ""}` };
  if (job.onError === "continue") return { json, from: current };
  return { json: { ...job.items[current], ...json }, from: current, output: job.node.outputs - 1 };
}

function forEachItem(work) {
  return inputItems.flatMap((_, index) => {
    current = index;
    try {
      return work().map((item) => ({ ...item, from: index }));
    } catch (error) {
      return [failedItem(error)];
    }
  });
}

async function start(main) {
  for (const name of job.helpers) provide(globalThis, name, () => lack(`\`${name}\``));
  for (const [name, get] of Object.entries(HELPERS)) provide(globalThis, name, get);
  provide(globalThis, "require", () => required);
  // From here on, no stack holds the line that called this.
  await null;
  try {
    const value = await main();
    return JSON.parse(JSON.stringify({ value, staticData: usedStaticData && staticData() }));
  } catch (error) {
    return { failure: describe(error) };
  }
}
