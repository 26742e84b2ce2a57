// Prepares any Node process of the app, through NODE_OPTIONS. It follows determinism.js.
const engine = { share: true };
const { EVALBOT_GATEWAY, EVALBOT_LOCAL, EVALBOT_NOW, EVALBOT_PORTS, EVALBOT_SEED } = process.env;

if (EVALBOT_NOW) holdClock(globalThis, Math.round(EVALBOT_NOW * 1000));
if (EVALBOT_SEED) Math.random = seededRandom(Number(EVALBOT_SEED));

const gateway = new URL(EVALBOT_GATEWAY ?? "http://127.0.0.1");
const { isIP, Socket: { prototype } } = require("net");
const { connect } = prototype;
const LOOPBACK = ["127.0.0.1", "localhost", "0.0.0.0", "::1"];
const UNCAUGHT = [...LOOPBACK, ...(process.env.NO_PROXY?.split(",") ?? [])];
const OWN_PORTS = JSON.parse(EVALBOT_PORTS ?? "[]");
// The loopback's ports that `egress` lists.
const EGRESS_PORTS = new RegExp(`^(${process.env.EVALBOT_EGRESS_PORTS ?? ""})$`);

// `fetch` says this just before it connects.
const fetching = require("diagnostics_channel").channel("undici:client:beforeConnect");
let isFetching = false;
fetching.subscribe(() => (isFetching = true));

// Older versions of Node ignore the variables that name a proxy. In a container, HTTP for any
// port is turned to the gateway. Locally, all else is refused, against accidents.
prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const options = typeof first === "object" ? first : { port: Number(first), host: second };
  const { host = "localhost", port } = options;
  const isOutgoing = port && !UNCAUGHT.includes(host);
  const isOwn = `${host}:${port}` === gateway.host || (UNCAUGHT.includes(host) && OWN_PORTS.includes(Number(port)));
  const isInEgress = port && !isOwn && LOOPBACK.includes(host) && EGRESS_PORTS.test(port);
  const isHttp = isFetching || "_agentKey" in options;
  isFetching = false;
  if ((isOutgoing || isInEgress) && isHttp && !EVALBOT_LOCAL) {
    // A handshake names no address by itself, and the gateway's certificate has to be for it.
    if (isIP(host) && !options.servername) this.setServername?.(host);
    return connect.call(this, { ...options, host: gateway.hostname, port: gateway.port }, second);
  }
  // A container's worker sees the names that are looked up.
  const mayConnect = EVALBOT_LOCAL ? isOwn : !(isOutgoing && isIP(host));
  if (!port || mayConnect) return connect.apply(this, args);
  const refusal = new Error("the sandbox refuses the network");
  const refuse = () => this.destroy(Object.assign(refusal, { code: "ECONNREFUSED" }));
  this.connecting = true;
  if (isOutgoing) reportMissed(host, EVALBOT_LOCAL ? "local" : "unseen", refuse);
  else if (isInEgress) reportMissed(`${host}:${port}`, "loopback", refuse);
  else setImmediate(refuse);
  return this;
};

// The app may swallow the refusal, and its request would then go unseen.
function reportMissed(host, why, then) {
  const report = require("http").request(`${EVALBOT_GATEWAY}/evalbot/missed`, { method: "POST", agent: false });
  report.on("response", (response) => response.resume()).on("error", () => {});
  report.on("close", then).end(JSON.stringify({ host, why }));
}

// A server is ended with SIGINT, which by itself would skip the listeners of `exit`.
if (process.env.EVALBOT_SERVER && require("worker_threads").isMainThread) {
  const { Server } = require("net");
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
