// Loopback listeners that carry each connection's bytes to evalbot, as python/app_gateway.py does.
const dgram = require("dgram");
const net = require("net");
const { once } = require("events");

// A record of the name that was asked for: type A, class IN, for a minute, 127.0.0.1.
const LOOPBACK_RECORD = Buffer.from("c00c000100010000003c00047f000001", "hex");
// A client's first read takes this many bytes, if there are as many.
const ONE_READ = 4096;
const connections = new Map();
let gatewayPort;
let lastConnection = 0;

function accept(client) {
  // How many bytes the client may have read, and how many of them the last write gave it.
  const connection = { client, taken: 0, last: 0 };
  // A client that hangs up on unread bytes resets the connection.
  client.once("error", ({ code }) => {
    if (code === "EPIPE" || connection.last <= ONE_READ) connection.taken -= connection.last;
  });
  client.on("error", () => {});
  if (!replay) return client.destroy();
  const number = ++lastConnection;
  const tell = (kind, body) => connections.has(number) && send(kind, body);
  connections.set(number, connection);
  tell("open", [number, gatewayPort]);
  client.on("data", (data) => client.writableEnded || tell("data", [number, data.toString("base64")]));
  client.on("end", () => tell("close", number));
  client.on("close", () => drop(number));
}

function carry(kind, body) {
  const connection = connections.get(kind === "data" ? body[0] : body);
  if (!connection?.client.writable) return;
  if (kind === "close") return connection.client.end();
  const data = Buffer.from(body[1], "base64");
  connection.last = connection.client.readableEnded ? 0 : data.length;
  connection.taken += connection.last;
  connection.client.write(data);
  // Only the next write shows that the client had hung up a moment before.
  connection.client.write("");
}

function drop(number) {
  const connection = connections.get(number);
  if (!connections.delete(number)) return;
  connection.client.destroy();
  send("gone", [number, connection.taken]);
}

function dropConnections() {
  for (const number of connections.keys()) drop(number);
}

async function listenOn(port) {
  const listener = net.createServer({ allowHalfOpen: true, noDelay: true }, accept);
  await once(listener.listen(port, "127.0.0.1"), "listening");
  return listener.address().port;
}

// Each of a name's labels follows its length.
function nameIn(question) {
  const labels = [];
  for (let at = 0; question[at]; at += question[at] + 1) {
    labels.push(question.toString("latin1", at + 1, at + 1 + question[at]));
  }
  return labels.join(".");
}

// Every name has the address 127.0.0.1, and no other record.
function dnsAnswer(query) {
  const question = query.subarray(12, query.indexOf(0, 12) + 5);
  const records = question.toString("hex").endsWith("00010001") ? [LOOPBACK_RECORD] : [];
  const name = nameIn(question);
  if (records.length && replay && name !== require("os").hostname()) send("lookup", name);
  const head = Buffer.from([0x81, 0x80, 0, 1, 0, records.length, 0, 0, 0, 0]);
  return Buffer.concat([query.subarray(0, 2), head, question, ...records]);
}

async function listen(ports) {
  gatewayPort = await listenOn(0);
  // A service may have one of them.
  await Promise.allSettled(ports.map(listenOn));
  const names = dgram.createSocket("udp4", (query, asker) =>
    names.send(dnsAnswer(query), asker.port, asker.address, () => {}),
  );
  await once(names.bind(53, "127.0.0.1"), "listening");
}
