// The scratch folders of an app, and putting them back as they were after each replay.
const fs = require("fs");
const zlib = require("zlib");

// Any write moves a file's time away from this, however soon it comes.
const LONG_AGO = 1e9;
const entries = new Map();
const stamps = new Map();

function linkInstalled({ app, installed, linked }) {
  for (const [folder, { kind }] of [...entries]) {
    const twin = installed + folder.slice(app.length);
    if (kind !== "folder" || !`${folder}/`.startsWith(`${app}/`)) continue;
    if (!fs.statSync(twin, { throwIfNoEntry: false })?.isDirectory()) continue;
    for (const name of fs.readdirSync(twin)) {
      const path = `${folder}/${name}`;
      if (entries.has(path) || (linked && !linked.includes(name))) continue;
      for (const link of linksFor(path, app, installed)) entries.set(...link);
    }
  }
}

// One link, or a folder of them where a workspace's package has to lead to the copy.
function linksFor(path, app, installed) {
  const twin = installed + path.slice(app.length);
  const linkTo = (data) => [[path, { kind: "link", data }]];
  if (!fs.existsSync(twin)) return linkTo(twin);
  if (fs.lstatSync(twin).isSymbolicLink()) {
    const own = `${app}/${require("path").relative(installed, fs.realpathSync(twin))}`;
    if (entries.has(own) && !own.includes("/node_modules/")) return linkTo(own);
  }
  const holdsPackages = /\/(node_modules|\.bin|@[^/]*)$/.test(path) && fs.statSync(twin).isDirectory();
  if (!holdsPackages) return linkTo(twin);
  const parts = fs.readdirSync(twin).flatMap((name) => linksFor(`${path}/${name}`, app, installed));
  const leadsToCopy = parts.some(([, { data }]) => data.startsWith(`${app}/`));
  return leadsToCopy ? [[path, { kind: "folder", data: "" }], ...parts] : linkTo(twin);
}

// Touches only what has changed, as most replays leave most files alone.
function restore(folders) {
  const intact = new Set();
  const prune = (folder) => {
    for (const name of fs.readdirSync(folder)) {
      const path = `${folder}/${name}`;
      if (stamps.get(path) !== stamp(path)) fs.rmSync(path, { recursive: true, force: true });
      else if (intact.add(path) && entries.get(path).kind === "folder") prune(path);
    }
  };
  folders.forEach(prune);
  for (const [path, entry] of entries) {
    if (intact.has(path)) continue;
    create(path, entry);
    stamps.set(path, stamp(path));
  }
}

// Lays files over a workspace, through no link. Returns the digest of what it then reads.
function put(folder, listed) {
  const sum = (data) => require("crypto").createHash("sha256").update(data).digest("hex");
  const pathOf = (place) => (place ? `${folder}/${place}` : folder);
  for (const [place, kind, data] of listed) {
    const path = pathOf(place);
    if (kind === "folder" && fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      fs.chmodSync(path, 0o755);
      continue;
    }
    fs.rmSync(path, { recursive: true, force: true });
    create(path, { kind, data });
  }
  const files = listed.filter(([, kind]) => kind === "file" || kind === "program");
  return sum(files.map(([place]) => sum(fs.readFileSync(pathOf(place)))).join(""));
}

function create(path, { kind, data }) {
  if (kind === "folder") return fs.mkdirSync(path);
  if (kind === "link") return fs.symlinkSync(data, path);
  const mode = kind === "program" ? 0o755 : 0o644;
  fs.writeFileSync(path, zlib.inflateSync(Buffer.from(data, "base64")), { mode });
  fs.utimesSync(path, LONG_AGO, LONG_AGO);
}

function stamp(path) {
  const facts = fs.lstatSync(path);
  const content = facts.isDirectory() ? [] : [facts.size, facts.mtimeMs, facts.ctimeMs];
  return [facts.mode, facts.ino, ...content].join();
}
