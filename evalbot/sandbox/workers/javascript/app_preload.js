// Prepares any Node process of the app, through NODE_OPTIONS. It follows determinism.js.
const engine = { share: true };
const { EVALBOT_GATEWAY, EVALBOT_LOCAL, EVALBOT_NOW, EVALBOT_PORTS, EVALBOT_SEED } = process.env;

if (EVALBOT_NOW) holdClock(globalThis, Math.round(EVALBOT_NOW * 1000));
if (EVALBOT_SEED) Math.random = seededRandom(Number(EVALBOT_SEED));

const gateway = new URL(EVALBOT_GATEWAY ?? "http://127.0.0.1");
const fs = require("fs");
const { isIP, Server, Socket: { prototype } } = require("net");
const { connect } = prototype;
const UNCAUGHT = process.env.NO_PROXY?.split(",") ?? [];
const LOOPBACK = ["127.0.0.1", "localhost", "0.0.0.0", "::1"];
const OWN_PORTS = JSON.parse(EVALBOT_PORTS ?? "[]");

// `fetch` says this just before it connects.
const fetching = require("diagnostics_channel").channel("undici:client:beforeConnect");
let isFetching = false;
fetching.subscribe(() => (isFetching = true));

// Older versions of Node ignore the variables that name a proxy. In a container, HTTP for any
// port is turned to the gateway. Locally, all else is refused, against accidents.
prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const options = typeof first === "object" ? first : { port: Number(first), host: second };
  const { host = "localhost" } = options;
  const port = Number(options.port);
  const isOutgoing = port && !UNCAUGHT.includes(host);
  const isOwn = `${host}:${port}` === gateway.host || (!isOutgoing && OWN_PORTS.includes(port));
  const isHttp = isFetching || "_agentKey" in options;
  isFetching = false;
  const divert = () => {
    // A handshake names no address by itself, and the gateway's certificate has to be for it.
    if (isIP(host) && !options.servername) this.setServername?.(host);
    return connect.call(this, { ...options, host: gateway.hostname, port: gateway.port }, second);
  };
  const refuse = () => this.destroy(Object.assign(new Error("the sandbox refuses the network"), { code: "ECONNREFUSED" }));
  if (isOutgoing && isHttp && !EVALBOT_LOCAL) return divert();
  const isOnLoopback = port && !isOwn && LOOPBACK.includes(host);
  const isTheApps = isOnLoopback && EVALBOT_LOCAL && fs.existsSync(markOf(port));
  if (isOnLoopback && isHttp && !isTheApps && !wasServed(port)) {
    this.connecting = true;
    ask("unserved", { host, port }, (isTaken) => (isTaken && !EVALBOT_LOCAL && !this.destroyed ? divert() : refuse()));
    return this;
  }
  // A container's worker sees the names that are looked up.
  const mayConnect = EVALBOT_LOCAL ? isOwn : !(isOutgoing && isIP(host));
  if (!port || mayConnect) return connect.apply(this, args);
  this.connecting = true;
  // The app may swallow the refusal, and its request would then go unseen.
  if (isOutgoing) ask("missed", { host, why: EVALBOT_LOCAL ? "local" : "unseen" }, refuse);
  else if (isTheApps) ask("missed", { host: `${host}:${port}`, why: "own" }, refuse);
  else setImmediate(refuse);
  return this;
};

const served = new Set();

// As python/inside/loopback.py: whether a service or the app listens there, or has.
function wasServed(port) {
  if (EVALBOT_LOCAL) return false;
  if (served.has(port)) return true;
  const row = new RegExp(`:${port.toString(16).padStart(4, "0")} \\S+ 0A `, "i");
  const isServed = ["/proc/net/tcp", "/proc/net/tcp6"].some((t) => fs.existsSync(t) && row.test(fs.readFileSync(t, "latin1")));
  if (!isServed) return false;
  served.add(port);
  ask("served", { port }, () => {});
  return true;
}

// Locally, any of the app's processes may try to reach a server that one of them has started.
const markOf = (port) => `${process.env.EVALBOT_APP}/../tmp/.evalbot-port-${port}`;
if (EVALBOT_LOCAL) {
  const { listen } = Server.prototype;
  Server.prototype.listen = function (...args) {
    this.prependOnceListener("listening", () => fs.writeFileSync(markOf(this.address()?.port), ""));
    return listen.apply(this, args);
  };
}

function ask(topic, message, then) {
  const request = require("http").request(`${EVALBOT_GATEWAY}/evalbot/${topic}`, { method: "POST", agent: false });
  let answer = "";
  request.on("response", (response) => response.on("data", (data) => (answer += data))).on("error", () => {});
  request.on("close", () => then(answer === "true")).end(JSON.stringify(message));
}

// A server is ended with SIGINT, which by itself would skip the listeners of `exit`.
if (process.env.EVALBOT_SERVER && require("worker_threads").isMainThread) {
  const { listen } = Server.prototype;
  const servers = new Set();
  Server.prototype.listen = function (...args) {
    servers.add(this);
    return listen.apply(this, args);
  };
  // What a handler left running may still send a request. With nothing left, it ends at once.
  process.on("SIGINT", () => {
    for (const server of servers) server.unref();
    setTimeout(() => process.exit(), 2000).unref();
  });
}
