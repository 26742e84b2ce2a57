// Imports the function that a step names, calls it once, and reports on a file descriptor.
// It follows json.js.
const fs = require("fs");
const { createRequire } = require("module");
const { pathToFileURL } = require("url");

const [file, exported, descriptor] = process.argv.splice(2);
const APP = `${process.env.EVALBOT_APP}/`;
const NETWORK_ERRORS = ["ECONNREFUSED", "ENETUNREACH", "ENOTFOUND", "EAI_AGAIN"];
const NO_NETWORK = "the sandbox has no network: stub the tool, or leave a model's base URL to the SDK";
const footprint = process[Symbol.for("evalbot.footprint")];
const BACKGROUND_MS = 2000;
let result;

class BadTarget extends Error {}

function send(kind, text) {
  const data = Buffer.from(`${kind} ${text}\n`);
  for (let done = 0; done < data.length; ) done += fs.writeSync(Number(descriptor), data, done);
}

function finish(text) {
  footprint?.end();
  send("result", text);
  process.exit();
}

async function load() {
  if (/\.[cm]?tsx?$|\.jsx$/.test(file)) await useOwnLoader();
  const module = await import(pathToFileURL(file));
  // A CommonJS module's exports are its default export.
  for (const exports of [module.default?.__esModule ? module.default : module, module.default]) {
    let [owner, found] = [undefined, exports];
    for (const name of exported.split(".")) [owner, found] = [found, found?.[name]];
    if (typeof found === "function") return found.bind(owner);
  }
  throw new BadTarget(`\`${file.replace(APP, "")}\` exports no function \`${exported}\``);
}

// Importing tsx registers it. Without it, Node's own support for TypeScript has to do.
async function useOwnLoader() {
  let loader;
  try {
    loader = createRequire(file).resolve("tsx");
  } catch {
    return;
  }
  await import(pathToFileURL(loader));
}

async function settled(value) {
  const isIterator = typeof value?.next === "function" && value[Symbol.iterator];
  if (!isIterator && !value?.[Symbol.asyncIterator]) return value;
  const items = [];
  for await (const item of value) items.push(item);
  return items;
}

function resultOf(value) {
  try {
    return `{"value":${toJson(value)}}`;
  } catch (error) {
    return stringify({ error: `the result is not JSON: ${error.message}` });
  }
}

// An `error` is the app's fault. With `missing` or `cannot`, nothing is known about the app.
function failure(error) {
  if (error instanceof BadTarget) return { error: error.message };
  console.error(error);
  if (!(error instanceof Error)) return { error: `Uncaught ${require("util").inspect(error)}` };
  const name = /^Cannot find (?:package|module) '([^./#'][^']*)'/.exec(error.message)?.[1];
  if (name && /MODULE_NOT_FOUND$/.test(error.code) && !/^(@\/|~)/.test(name)) return { missing: name };
  if (/^ERR_(UNKNOWN_FILE_EXTENSION|UNSUPPORTED_TYPESCRIPT_SYNTAX)$/.test(error.code)) {
    const remedy = "install tsx with `sandbox.setup`, or use an image with a newer Node";
    return { cannot: `Node ${process.version} cannot load the app (${ownPaths(error.message)}): ${remedy}` };
  }
  const places = String(error.stack).split("\n").filter((line) => !line.includes("/node_modules/"));
  const place = places.map((line) => /^(.+?:\d+)(:\d+\)?)?$/.exec(line.split(APP)[1])?.[1]).find(Boolean);
  let text = `${error.name}: ${ownPaths(error.message).slice(0, 1000)}${place ? ` (${place})` : ""}`;
  if ([error, error.cause, error.cause?.cause].some((cause) => NETWORK_ERRORS.includes(cause?.code))) {
    text += `; ${NO_NETWORK}`;
  }
  return { error: text };
}

function ownPaths(text) {
  return text.replaceAll(`file://${APP}`, "").replaceAll(APP, "");
}

async function main() {
  const input = fs.readFileSync(0, "utf8");
  const target = await load();
  footprint?.imported();
  send("started", "null");
  result = resultOf(await settled(await (input ? target(fromJson(input)) : target())));
  // What the app did not wait for may still send a request.
  send("returned", "null");
  setTimeout(finish, BACKGROUND_MS, result).unref();
}

// What was printed gets out before the process ends.
for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking?.(true);
const fail = (error) => finish(result ?? stringify(failure(error)));
process.on("uncaughtException", fail);
process.on("beforeExit", () => fail(new BadTarget("it waits for a promise that nothing can settle")));
main().catch(fail);
