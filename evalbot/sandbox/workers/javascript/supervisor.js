// evalbot's Node worker. Keeps a runner warm, relays its messages, and cleans up after it.
const { spawn } = require("child_process");
const fs = require("fs");
const path = require("path");

let setup, runner, lease, holding;
let ready = false;
let busy = false;

const send = (kind, body = null) => process.stdout.write(`${kind} ${JSON.stringify(body)}\n`);

// A write costs more in Docker's relays than a quick job does, so its messages go out as one.
function holdBriefly() {
  process.stdout.cork();
  holding = setTimeout(release, 10);
}

function release() {
  clearTimeout(holding);
  process.stdout.uncork();
}

function runnerFlags() {
  // The heap's limit lies below the container's, so that garbage is collected in time.
  const flags = ["--no-warnings", `--max-old-space-size=${Math.floor(setup.memory / 2 ** 20 * 0.75)}`];
  const permission = ["--permission", "--experimental-permission"].find((flag) =>
    process.allowedNodeEnvironmentFlags.has(flag));
  if (setup.contained || !permission) return flags;
  return [...flags, permission, "--allow-fs-read=*", `--allow-fs-write=${setup.scratch[0]}/*`];
}

function startRunner() {
  const [command, ...args] = [...setup.launcher, process.execPath, ...runnerFlags(), "-e", setup.runner];
  const child = spawn(command, args, {
    cwd: setup.scratch[0],
    env: { ...process.env, TMPDIR: setup.scratch[0] },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  let retiring = false;
  let over = false;
  let logged = 0;
  child.stop = () => {
    retiring = true;
    child.kill("SIGKILL");
  };
  child.stdin.on("error", () => {});
  child.stdin.write(`setup ${JSON.stringify({ ...setup, modules: process.cwd() })}\n`);
  for (const output of [child.stdout, child.stderr]) {
    output.setEncoding("utf8").on("data", (text) => {
      if (!ready) process.stderr.write(text);
      else if (busy && logged <= setup.max_log) send("log", text);
      logged += text.length;
    });
  }
  const relay = (kind, line) => {
    if (kind === "ready") return greet();
    // A runner says "retire" before the code gets anything that could outlast the job.
    if (kind === "retire") retiring = true;
    else if (busy && !over && kind !== "ended") process.stdout.write(line);
    if (kind === "call") release();
    if (kind !== "result" || !busy) return;
    if (!retiring) return end(0, true);
    over = true;
    child.stop();
  };
  onLines(child.stdio[3], setup.max_line, relay, () => {
    send("overflow");
    child.stop();
  });
  child.on("exit", killStrays);
  child.on("close", (status, signal) => {
    if (!ready) process.exit(1);
    runner = null;
    const clean = setup.scratch.every(empty);
    if (busy) end(signal ?? status, clean);
  });
  return child;
}

function greet() {
  if (!ready) send("ready");
  ready = true;
}

function end(exit, clean) {
  busy = false;
  send("ended", { exit, clean });
  release();
}

function killStrays() {
  try {
    if (setup.contained) process.kill(-1, "SIGKILL");
  } catch {} // There were none.
}

function empty(folder) {
  try {
    for (const name of fs.readdirSync(folder)) {
      fs.rmSync(path.join(folder, name), { recursive: true, force: true });
    }
    return true;
  } catch {
    return false;
  }
}

function obey(kind, line) {
  if (!setup) {
    setup = JSON.parse(line);
    lease = setTimeout(() => process.exit(1), setup.lease * 1000);
    runner = startRunner();
  } else if (kind === "job") {
    busy = true;
    holdBriefly();
    (runner ??= startRunner()).stdin.write(line);
  } else if (busy && kind === "answer") {
    runner.stdin.write(line);
  } else if (busy && kind === "stop") {
    runner.stop();
  }
  lease.refresh();
}

onLines(process.stdin, Infinity, obey);
process.stdin.on("end", () => process.exit());
process.stdout.on("error", () => process.exit());
process.on("exit", () => {
  runner?.stop();
  if (setup && !setup.contained) fs.rmSync(setup.scratch[0], { recursive: true, force: true });
});
