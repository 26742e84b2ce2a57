// Replays one app again and again, in a container that may have no Python. It follows lines.js,
// app_scratch.js and app_gateway.js, and does what python/app_supervisor.py does, without the zygote.
const { spawn } = require("child_process");

let setup, lease, environment, replay;

const encode = (kind, body = null) => `${kind} ${JSON.stringify(body)}\n`;
const send = (kind, body) => process.stdout.write(encode(kind, body));

function sendIfSmall(kind, body) {
  const line = Buffer.from(encode(kind, body));
  process.stdout.write(line.length > setup.max_line ? encode("overflow") : line);
}

// Gathers a stream's text, up to a little over the limit, which is enough to be refused.
function gather(stream, onFull) {
  const chunks = [];
  let size = 0;
  stream.on("data", (chunk) => {
    if (size > setup.max_line) return;
    chunks.push(chunk);
    if ((size += chunk.length) > setup.max_line) onFull();
  });
  return () => Buffer.concat(chunks).toString();
}

function killAll() {
  try {
    process.kill(-1, "SIGKILL");
  } catch {} // There were none.
}

function adopt(launch) {
  Object.assign(setup, launch);
  const addresses = Object.entries(setup.addresses).map(([name, url]) => [name, url.replace("PORT", gatewayPort)]);
  environment = { ...Object.fromEntries(addresses), ...setup.env };
}

function putFiles(listed) {
  send("started");
  try {
    send("result", { value: put(setup.workspace, listed) });
  } catch (error) {
    // The file's name may be a hidden check's.
    send("result", { error: error.code ?? error.name });
  }
  send("ended", { exit: 0, clean: true });
}

function start(job) {
  if (job.put) return putFiles(job.put);
  if (job.launch) adopt(job.launch);
  const isCommand = setup.kind === "command";
  send(isCommand ? "started" : "loading");
  replay = {};
  // A file, because a program cannot open the socket that Node would give it as /dev/stdin.
  // It is kept apart from a workspace, which an earlier command may have filled.
  const input = `${setup.scratch.at(setup.workspace ? -1 : 0)}/input`;
  fs.writeFileSync(input, job.stdin);
  const stdin = fs.openSync(input);
  fs.unlinkSync(input);
  const [program, ...args] = setup.command;
  const child = spawn(program, isCommand ? args : [...args, "3"], {
    cwd: setup.cwd,
    env: { ...environment, ...job.env },
    stdio: [stdin, "pipe", "pipe", isCommand ? "ignore" : "pipe"],
    detached: true,
  });
  fs.closeSync(stdin);
  let logged = 0;
  let stderr = "";
  for (const output of isCommand ? [child.stderr] : [child.stdout, child.stderr]) {
    output.setEncoding("utf8").on("data", (text) => {
      if (logged <= setup.max_log) send("log", text);
      logged += text.length;
      stderr = (stderr + text).slice(-setup.tail);
    });
  }
  const overflow = () => send("overflow");
  const stdout = isCommand && gather(child.stdout, overflow);
  const relay = (kind, line) => {
    if (["started", "returned", "result"].includes(kind)) process.stdout.write(line);
    if (kind === "result") killAll();
  };
  if (!isCommand) onLines(child.stdio[3], setup.max_line, relay, overflow);
  child.on("error", (error) => send("result", { cannot: `the app could not be started: ${error}` }));
  child.on("exit", killAll);
  child.on("close", (status, signal) => {
    const exit = signal ?? status;
    if (isCommand && child.pid && !replay.stopped) {
      sendIfSmall("result", { value: { stdout: stdout(), stderr, exit } });
    }
    end(exit);
  });
}

// evalbot takes one that is missing to mean that the app ran unobserved.
function passFootprintOn() {
  try {
    const path = environment.EVALBOT_FOOTPRINT;
    const facts = fs.statSync(path);
    if (facts.isFile() && facts.size < setup.max_line / 8) send("footprint", fs.readFileSync(path, "utf8"));
    fs.unlinkSync(path);
  } catch {}
}

async function end(exit) {
  passFootprintOn();
  replay = null;
  dropConnections();
  let clean = true;
  try {
    // A workspace's files last from one job to the next.
    if (!setup.workspace) await restore(setup.scratch);
  } catch {
    clean = false;
  }
  send("ended", { exit, clean });
}

function prepare() {
  if (setup.installed) linkInstalled(setup);
  layOutAll(setup);
  listen(setup.ports).then(() => {
    adopt({});
    send("ready");
  });
}

function obey(kind, line) {
  if (!setup) {
    setup = JSON.parse(line);
    lease = setTimeout(() => process.exit(1), setup.lease * 1000);
  } else if (!environment && entries.size < setup.entries) {
    const [path, entryKind, data] = JSON.parse(line);
    if (entries.set(path, { kind: entryKind, data }).size === setup.entries) prepare();
  } else if (kind === "job") {
    start(JSON.parse(line.subarray(kind.length)));
  } else if (replay && (kind === "data" || kind === "close")) {
    carry(kind, JSON.parse(line.subarray(kind.length)));
  } else if (replay && kind === "stop") {
    replay.stopped = true;
    killAll();
  }
  lease.refresh();
}

onLines(process.stdin, Infinity, obey);
process.stdin.on("end", () => process.exit());
process.stdout.on("error", () => process.exit());
