// The scratch folders of an app, and putting them back as they were after each replay.
const fs = require("fs");
const zlib = require("zlib");

// Any write moves a file's time away from this, however soon it comes.
const LONG_AGO = 1e9;
const entries = new Map();
const stamps = new Map();
// What each folder is to hold.
const contents = new Map();
// Up to this many files are looked at after each replay, which is as quick as watching them.
const MOST_SEARCHED = 500;
// After this many, the kernel's queue may have run over, and Node would not say so.
const MOST_EVENTS = 16000;
// The times of the far folders and of the links in them, which any use of them moves.
const far = new Map();
const watchers = new Map();
let written = [];
let isWatching, marker, sawHardLink;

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

function layOutAll({ scratch, workspace }) {
  for (const root of scratch) contents.set(root, []);
  for (const [path, { kind }] of entries) {
    contents.get(path.slice(0, path.lastIndexOf("/"))).push(path);
    if (kind === "folder") contents.set(path, []);
  }
  isWatching = entries.size > MOST_SEARCHED && !workspace;
  for (const root of scratch) {
    mend(root);
    watch(root);
  }
}

// Touches only what has changed, as most replays leave most files alone.
async function restore([root]) {
  if ([...far].some(([path, known]) => times(path) !== known)) {
    send("wanted");
    throw new Error("this copy lacks files that the app uses");
  }
  const isKnown = isWatching && (await caughtUp(root)) && written.length < MOST_EVENTS;
  // A folder comes before what it holds, so none is reached through a link in its place.
  const suspects = [...new Set(isKnown ? written : contents.keys())].sort();
  written = [];
  sawHardLink = false;
  suspects.forEach(mend);
  // A write through another name is not told to the file's own folder.
  if (sawHardLink) [...contents.keys()].forEach(mend);
}

function mend(folder) {
  const intact = new Set();
  for (const name of fs.readdirSync(folder)) {
    const path = `${folder}/${name}`;
    if (stamps.get(path) === stamp(path)) intact.add(path);
    else remove(path);
  }
  contents.get(folder).filter((path) => !intact.has(path)).forEach(layOut);
}

function remove(path) {
  const facts = fs.lstatSync(path);
  if (!facts.isDirectory()) {
    sawHardLink ||= facts.nlink > 1;
    return fs.unlinkSync(path);
  }
  for (const name of fs.readdirSync(path)) remove(`${path}/${name}`);
  fs.rmdirSync(path);
}

function layOut(path) {
  create(path, entries.get(path));
  stamps.set(path, stamp(path));
  if (entries.get(path).kind === "far") standIn(path, entries.get(path).data.split("/"));
  if (!contents.has(path)) return;
  contents.get(path).forEach(layOut);
  watch(path);
}

// Has a link to nowhere for each name. Following one, or listing them, sets an `atime`.
function standIn(folder, names) {
  const links = names.map((name) => `${folder}/${name}`);
  for (const link of links) fs.symlinkSync("/nowhere", link);
  fs.lutimesSync(links[0], LONG_AGO, LONG_AGO);
  fs.existsSync(links[0]);
  const isTelling = fs.lstatSync(links[0]).atimeMs !== LONG_AGO * 1000;
  for (const path of [...links, folder]) {
    fs.lutimesSync(path, LONG_AGO, LONG_AGO);
    far.set(path, isTelling && times(path));
  }
}

function times(path) {
  try {
    const { atimeMs, ctimeMs } = fs.lstatSync(path);
    return `${atimeMs} ${ctimeMs}`;
  } catch {
    return "gone";
  }
}

// Has Linux say which folders were written to, so that a large tree need not be searched.
function watch(folder) {
  watchers.get(folder)?.close();
  const note = (_, name) => {
    if (name === marker?.name) marker.seen(true);
    if (written.length < MOST_EVENTS) written.push(folder);
  };
  try {
    if (isWatching) watchers.set(folder, fs.watch(folder, note));
  } catch {
    isWatching = false; // The kernel has no more watches to give.
  }
}

// Events come in order, so all have come once that of a new file has.
function caughtUp(root) {
  return new Promise((seen) => {
    marker = { name: `.${process.hrtime.bigint()}`, seen };
    fs.writeFileSync(`${root}/${marker.name}`, "");
    setTimeout(seen, 1000, false);
  });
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
  if (kind === "folder" || kind === "far") return fs.mkdirSync(path);
  if (kind === "link") return fs.symlinkSync(data, path);
  const mode = kind === "program" ? 0o755 : 0o644;
  if (kind === "copy") fs.copyFileSync(data, path);
  else fs.writeFileSync(path, zlib.inflateSync(Buffer.from(data, "base64")), { mode });
  fs.utimesSync(path, LONG_AGO, LONG_AGO);
}

function stamp(path) {
  const facts = fs.lstatSync(path);
  const content = facts.isDirectory() ? [] : [facts.size, facts.mtimeMs, facts.ctimeMs];
  return [facts.mode, facts.ino, ...content].join();
}
