// What the code finds beside the language itself.
// Node lends these, at the price of a new runner after the job. QuickJS lacks them.
const BORROWED = `require Buffer URL URLSearchParams TextEncoder TextDecoder atob btoa crypto Intl
  performance AbortController AbortSignal Blob File FormData Headers Request Response DOMException
  Event EventTarget ReadableStream WritableStream TransformStream WebAssembly`.split(/\s+/);
const SHARED_TYPES = `Object Array Function Promise Date RegExp Map Set ArrayBuffer Uint8Array
  Error TypeError RangeError SyntaxError`.split(/\s+/);

let nodeRealm;
let logged = 0;

function installGlobals(job) {
  const random = seededRandom(job.seed);
  const control = (realm) => {
    realm.Math.random = random;
    if (job.now !== null) holdClock(realm, Math.round(job.now * 1000));
  };
  const node = (feature) => {
    if (!engine.share) unsupported(feature);
    if (!nodeRealm) {
      nodeRealm = engine.share();
      acceptInstancesFrom(nodeRealm);
      control(nodeRealm);
      Object.assign(nodeRealm, { fetch, console: globalThis.console });
    }
    return nodeRealm;
  };
  control(globalThis);
  for (const name of BORROWED) {
    if (!(name in globalThis)) defineLazily(name, () => node(name)[name]);
  }
  if (!engine.share) refuseLocales();
  Object.assign(globalThis, {
    global: globalThis,
    console: makeConsole(),
    process: makeProcess(node),
    fetch,
    structuredClone: (value) => clone(value, new Map()),
    setTimeout: (callback, delay, ...args) => addTimer(callback, delay, args, false),
    setInterval: (callback, delay, ...args) => addTimer(callback, delay, args, true),
    setImmediate: (callback, ...args) => addTimer(callback, 0, args, false),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    clearImmediate: clearTimer,
    queueMicrotask: soon,
  });
}

function fetch() {
  throw new Error("fetch is not available, as the sandbox has no network: use tools.call");
}

function soon(callback, ...args) {
  Promise.resolve().then(() => callback(...args)).catch(fail);
}

function defineLazily(name, get) {
  const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true });
  Object.defineProperty(globalThis, name, { get, set, configurable: true });
}

// So that the error which `new URL("")` throws is an `instanceof TypeError`, and the like.
function acceptInstancesFrom(realm) {
  const isInstance = Function.prototype[Symbol.hasInstance];
  for (const name of SHARED_TYPES) {
    const pair = [globalThis[name], realm[name]];
    function accepts(value) {
      const exact = pair.some((type) => type.prototype === this.prototype);
      return (exact ? pair : [this]).some((type) => isInstance.call(type, value));
    }
    for (const type of pair) Object.defineProperty(type, Symbol.hasInstance, { value: accepts });
  }
}

// Reported before it is thrown, because the code might catch it and return something else.
function unsupported(feature) {
  send("unsupported", feature);
  throw new Error(`QuickJS lacks ${feature}`);
}

// QuickJS has these methods, but they ignore the locale.
function refuseLocales() {
  const TypedArray = Object.getPrototypeOf(Uint8Array);
  for (const { prototype } of [String, Number, BigInt, Date, Array, TypedArray, Object]) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      if (/^(toLocale|localeCompare)/.test(name)) prototype[name] = () => unsupported(name);
    }
  }
}

function log(text) {
  if (logged <= engine.maxLog) send("log", text.slice(0, engine.maxLog + 1));
  logged += text.length;
  return true;
}

function show(value) {
  try {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    return stringify(value, (_, item) => {
      if (item instanceof Map || item instanceof Set) return [...item];
      return typeof item === "bigint" ? `${item}n` : item;
    });
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function makeConsole() {
  const print = (...values) => void log(`${values.map(show).join(" ")}\n`);
  const console = { assert: (holds, ...values) => void (holds || print("Assertion failed", ...values)) };
  for (const name of "log info warn error debug trace dir table group".split(" ")) console[name] = print;
  for (const name of "groupEnd time timeLog timeEnd count clear".split(" ")) console[name] = () => {};
  return console;
}

function makeProcess(node) {
  const output = { write: (text) => log(String(text)) };
  const own = {
    env: {},
    stdout: output,
    stderr: output,
    nextTick: soon,
    exit: (status) => engine.exit(status | 0),
  };
  return new Proxy(own, {
    get: (_, key) => (key in own ? own[key] : node(`process.${String(key)}`).process[key]),
  });
}
