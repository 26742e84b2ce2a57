// Does what python/app_client.py does, in an image that has no Python.
const { spawn } = require("child_process");
const http = require("http");
const net = require("net");
const { setTimeout: sleep } = require("timers/promises");

const PARTING_MS = 5000;
const DYING_MS = 10;
const LARGEST_BODY = 11 * 2 ** 20;
const [line, port, nodeOptions] = process.argv.slice(2);

async function listeningOn() {
  for (const host of ["127.0.0.1", "::1"]) {
    const socket = net.connect({ host, port });
    const isOpen = await new Promise((resolve) => {
      // The kernel may connect a socket to itself, where nothing listens.
      socket.on("connect", () => resolve(socket.localPort !== Number(port)));
      socket.on("error", () => resolve(false));
    });
    socket.destroy();
    if (isOpen) return host;
  }
}

async function exchange(options, body) {
  const response = await new Promise((resolve, reject) => {
    http.request({ agent: false, ...options }, resolve).on("error", reject).end(body ?? undefined);
  });
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    if ((text += chunk).length > LARGEST_BODY) break;
  }
  const headers = response.rawHeaders.flatMap((name, i, all) => (i % 2 ? [] : [[name, all[i + 1]]]));
  return { status: response.statusCode, headers, body: text };
}

async function tellEvalbot(topic, message) {
  const { hostname, port, pathname } = new URL(`${process.env.EVALBOT_GATEWAY}/evalbot/${topic}`);
  const options = { hostname, port, path: pathname, method: "POST" };
  return JSON.parse((await exchange(options, JSON.stringify(message))).body);
}

function exit(status, stream, text) {
  return new Promise(() => stream.write(`${text}\n`, () => process.exit(status)));
}

async function main() {
  if (await listeningOn()) {
    await tellEvalbot("cannot", { reason: `port ${port} is taken by something other than the app` });
  }
  let isParting = false;
  let status, host, request;
  let response = null;
  process.on("SIGINT", () => {});
  const env = { ...process.env, NODE_OPTIONS: nodeOptions };
  const child = spawn("/bin/sh", ["-c", line], { env, stdio: ["ignore", "pipe", "pipe"] });
  for (const output of [child.stdout, child.stderr]) {
    output.on("data", (chunk) => isParting || process.stderr.write(chunk));
  }
  const gone = new Promise((resolve) => child.on("close", resolve));
  child.on("close", (code, signal) => (status = code ?? signal));
  const end = () => {
    isParting = true;
    process.kill(0, "SIGINT");
    return Promise.race([gone, sleep(PARTING_MS)]);
  };
  const hasCrashed = async () => {
    await sleep(DYING_MS);
    if (!(await listeningOn())) await Promise.race([gone, sleep(1000)]);
    return Boolean(status);
  };
  while (!(host = await listeningOn())) {
    if (status === undefined) await sleep(10);
    else await exit(1, process.stderr, `It ended with status ${status} before it listened on port ${port}.`);
  }
  while ((request = await tellEvalbot("server", response))) {
    const { method, path, body } = request;
    const length = body === null ? {} : { "content-length": Buffer.byteLength(body) };
    const headers = { host: `localhost:${port}`, ...length, ...request.headers };
    try {
      response = await exchange({ host, port, method, path, headers }, body);
      const isFramed = response.headers.some(([name]) => /^(content-length|transfer-encoding)$/i.test(name));
      if (!isFramed && (await hasCrashed())) throw new Error("it crashed");
    } catch (error) {
      await Promise.race([gone, sleep(200)]).then(end);
      await exit(1, process.stderr, `It gave no whole response (${error.message}).`);
    }
  }
  await end();
  await exit(0, process.stdout, JSON.stringify(response));
}

main();
