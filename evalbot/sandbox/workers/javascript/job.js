// One job: its variables, its calls to the host, and its result.
const calls = new Map();
// The statements that ran, by the numbers that replay/counting.py gave them.
const ran = Object.create(null);
const { keys } = Object;
let lastCall = 0;
let lineCount = 0;
let result = null;
let failed = false;
let finished = false;
let [read, write] = [fromJson, toJson];

function send(kind, body) {
  if (!finished) engine.write(`${kind} ${stringify(body)}\n`);
}

function describe(error) {
  const isError = typeof error?.stack === "string" || error instanceof Error;
  let text = isError ? `${error.name}: ${error.message}` : `Uncaught ${show(error)}`;
  if (/^ERR_VM_DYNAMIC_IMPORT/.test(error?.code)) text = "import() is not available: use require";
  // With no memory left for an error, QuickJS throws null.
  if (!engine.share && (error === null || text === "InternalError: out of memory")) {
    text += "; see `sandbox.memory`";
  }
  const places = String(error?.stack).matchAll(new RegExp(`${engine.file}:(\\d+)`, "g"));
  const line = [...places].map((place) => place[1] - engine.skippedLines).find((line) => line > 0);
  return text.slice(0, 1000) + (line ? ` (line ${Math.min(line, lineCount)})` : "");
}

function fail(error) {
  if (!failed) result = stringify({ error: describe(error) });
  failed = true;
  engine.wake();
}

function succeed(value) {
  try {
    result ??= `{"value":${write(value)}}`;
  } catch (error) {
    result = stringify({ error: `the result is not JSON: ${describe(error)}` });
  }
  engine.wake();
}

function ask(method, ...args) {
  // Made now, the error knows the line of the call.
  const failure = Object.assign(new Error(), { name: "CallFailed" });
  return new Promise((resolve, reject) => {
    const id = ++lastCall;
    const line = `call {"id":${id},"method":"${method}","args":${write(args)}}\n`;
    if (!finished) engine.write(line);
    calls.set(id, { resolve, reject, failure });
  });
}

// It needs no await, so a refusal that the code does not look at fails the job.
function score(name, value, comment) {
  const asked = ask("score", name, value, comment);
  let watched = false;
  asked.catch((error) => watched || fail(error));
  const watch = (method) => (...handlers) => {
    watched = true;
    return asked[method](...handlers);
  };
  return { then: watch("then"), catch: watch("catch"), finally: watch("finally") };
}

// Reports each absent step as it is asked for, even if the code never ends.
function watchSteps(steps, absent) {
  const trap = (name) => (target, key) => {
    if (!Object.hasOwn(target, key) && absent.delete(key)) send("absent", key);
    return Reflect[name](target, key);
  };
  const traps = ["get", "has", "getOwnPropertyDescriptor"].map((name) => [name, trap(name)]);
  return new Proxy(steps, Object.fromEntries(traps));
}

const control = {
  fail,

  start(request) {
    let job = fromJson(request);
    if (job.lossy_json) [job, read, write] = [parse(request), parse, (value) => stringify(value) ?? "null"];
    const names = job.variables;
    if (job.absent.length && names.steps) names.steps = watchSteps(names.steps, new Set(job.absent));
    installGlobals(job);
    if (job.has_host) {
      globalThis.tools = { call: (name, args) => ask("tools.call", name, args) };
      globalThis.models = { generate: (prompt, options) => ask("models.generate", prompt, options) };
      globalThis.score = score;
    }
    Object.assign(globalThis, names);
    Object.defineProperty(globalThis, "__ran", { value: ran });
    lineCount = job.code.trimEnd().split("\n").length;
    try {
      engine.compile(`(async function () {${job.code}\n})`)().then(succeed, fail);
    } catch (error) {
      fail(error);
    }
  },

  answer(line) {
    const answer = read(line);
    const call = calls.get(answer.id);
    calls.delete(answer.id);
    if (!Object.hasOwn(answer, "error")) call?.resolve(answer.value);
    else call?.reject(Object.assign(call.failure, { message: answer.error }));
  },

  // Called when no promise can advance. Returns the milliseconds to wait, or null at the end.
  turn() {
    if (result === null) {
      try {
        return advanceTimers();
      } catch (error) {
        fail(error);
        return 0;
      }
    }
    if (calls.size) return LONGEST_WAIT;
    engine.write(`ran [${keys(ran)}]\n`);
    finished = true;
    engine.write(`result ${result}\n`);
    return null;
  },
};
