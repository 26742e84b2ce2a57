// Prepares any Node process of the app, through NODE_OPTIONS. It follows determinism.js.
const engine = { share: true };
const { EVALBOT_GATEWAY, EVALBOT_LOCAL, EVALBOT_NOW, EVALBOT_SEED } = process.env;

if (EVALBOT_NOW) holdClock(globalThis, Math.round(EVALBOT_NOW * 1000));
if (EVALBOT_SEED) Math.random = seededRandom(Number(EVALBOT_SEED));

// Stands in for a container's lack of a network, against accidents.
if (EVALBOT_LOCAL) {
  const gateway = new URL(EVALBOT_GATEWAY);
  const { prototype } = require("net").Socket;
  const { connect } = prototype;
  prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const { host, port } = typeof first === "object" ? first : { port: Number(first), host: second };
    if (!port || `${host}:${port}` === gateway.host) return connect.apply(this, args);
    const refusal = new Error("the local sandbox refuses the network");
    this.connecting = true;
    setImmediate(() => this.destroy(Object.assign(refusal, { code: "ECONNREFUSED" })));
    return this;
  };
}
