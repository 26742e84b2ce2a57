// Runs JavaScript function bodies on Node, each in a fresh context.
"use strict";
const { writeSync } = require("fs");
const { createRequire } = require("module");
const vm = require("vm");

const FILE = "<step>";
const MESSAGES = 3;

let setup, prelude, control, timer;

// Blocking, so that a message gets out even if the code never yields.
function write(line) {
  const data = Buffer.from(line);
  for (let done = 0; done < data.length; ) done += writeSync(MESSAGES, data, done);
}

// Hands Node's own objects to the code. No later job may meet what it does to them.
function share() {
  write("retire null\n");
  if (!setup.contained) refuseNetworkAndProcesses();
  globalThis.require = createRequire(`${setup.modules}/`);
  process.env = {};
  process.on("uncaughtException", (error) => control?.fail(error));
  return globalThis;
}

function refuseNetworkAndProcesses() {
  const refuse = (what, owner, names) => {
    for (const name of names) {
      owner[name] = () => {
        throw new Error(`the local sandbox refuses ${what}`);
      };
    }
  };
  const network = "the network (use tools.call)";
  const [net, dgram, dns, children] = ["net", "dgram", "dns", "child_process"].map(require);
  refuse(network, net.Socket.prototype, ["connect"]);
  refuse(network, net.Server.prototype, ["listen"]);
  refuse(network, dgram.Socket.prototype, ["bind", "connect", "send"]);
  for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    const names = Object.getOwnPropertyNames(owner);
    refuse(network, owner, names.filter((name) => /^(lookup|resolve|reverse)/.test(name)));
  }
  refuse("child processes", children, Object.keys(children).filter((name) => /^[a-z]/.test(name)));
  // Node takes its temporary folder from the environment, which the code sees empty.
  require("os").tmpdir = () => setup.scratch[0];
}

// An immediate runs only once every promise that can advance has done so.
function wake() {
  setImmediate(() => {
    clearTimeout(timer);
    const wait = control?.turn() ?? null;
    if (wait === null) control = null;
    else if (wait > 0) timer = setTimeout(wake, wait);
    else wake();
  });
}

function start(request) {
  write("started null\n");
  const context = vm.createContext(vm.constants?.DONT_CONTEXTIFY ?? Object.create(null));
  control = prelude.runInContext(context)({
    write,
    wake,
    share,
    exit: (status) => process.exit(status),
    compile: (source) => vm.runInContext(source, context, { filename: FILE }),
    file: FILE,
    skippedLines: 0,
    maxLog: setup.max_log,
  });
  control.start(request);
}

function obey(line) {
  const body = line.slice(line.indexOf(" ") + 1);
  if (line.startsWith("setup ")) {
    setup = JSON.parse(body);
    prelude = new vm.Script(setup.prelude, { filename: "<evalbot>" });
    write("ready null\n");
  } else if (line.startsWith("job ")) {
    start(body);
  } else {
    control?.answer(body);
  }
  wake();
}

let unfinished = "";
process.stdin.setEncoding("utf8").on("data", (text) => {
  const lines = text.split("\n");
  lines[0] = unfinished + lines[0];
  unfinished = lines.pop();
  lines.forEach(obey);
});
process.stdin.on("end", () => process.exit());
// QuickJS cannot see these, and a job has to end alike on both.
process.on("unhandledRejection", () => {});
