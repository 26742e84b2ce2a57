// Notes what a Node process touches of the app, for own_code/footprints.py to read.
function watchFootprint(file, app) {
  const [fs, paths, { fileURLToPath }] = ["fs", "path", "url"].map(require);
  const { appendFileSync, readFileSync, rmSync } = fs;
  const realpath = fs.realpathSync.native;
  const facts = new Set();
  const note = (...fact) => facts.add(JSON.stringify(fact));
  const opened = new Set();
  const scripts = new Map();
  let isOurs = false;

  // From the app's top; undefined for what lies elsewhere, or is installed.
  function own(given) {
    let path;
    try {
      path = paths.resolve(`${given}`.startsWith("file:") ? fileURLToPath(`${given}`) : `${given}`);
      path = realpath(path);
    } catch {} // It was only looked for.
    const isOwn = `${path}/`.startsWith(`${app}/`) && !path.includes("/node_modules/", app.length);
    return isOwn ? path.slice(app.length + 1) : undefined;
  }

  function before(owner, name, listener) {
    const real = owner[name];
    if (!real) return;
    owner[name] = new Proxy(real, {
      apply(target, self, args) {
        if (!isOurs) listener(...args);
        return Reflect.apply(target, self, args);
      },
      construct(target, args, kind) {
        listener(...args);
        return Reflect.construct(target, args, kind);
      },
    });
  }

  function watchFiles() {
    const each = (names, listener) => {
      for (const name of names) {
        for (const [owner, suffix] of [[fs, ""], [fs, "Sync"], [fs.promises, ""]]) before(owner, name + suffix, listener);
      }
    };
    each(["readFile", "open", "openAsBlob", "copyFile", "rename", "link", "exists", "access", "stat", "lstat"], (path) => {
      if (typeof path === "string" || path instanceof URL || Buffer.isBuffer(path)) opened.add(own(path));
    });
    each(["readdir", "opendir"], (path, options) => {
      const folder = own(path);
      if (folder !== undefined) options?.recursive ? note("native", "fs.readdir") : note("listed", folder);
    });
    each(["cp", "glob"], () => note("native", "fs"));
    before(process, "loadEnvFile", (path = ".env") => opened.add(own(path)));
    before(process, "dlopen", (_, path) => note("native", paths.basename(path)));
    // A TypeScript loader runs its compiler apart, on the files that it is asked for.
    const started = (program) => /esbuild/.test(program) || note("unobserved", paths.basename(`${program}`.split(" ")[0]));
    const children = require("child_process");
    before(children.ChildProcess.prototype, "spawn", (options) => started(options.file));
    for (const name of ["spawnSync", "execSync", "execFileSync"]) before(children, name, started);
    before(require("worker_threads"), "Worker", started);
    // Hooks run in a thread of their own, and may make a module of any file.
    before(require("module"), "register", (...args) => /tsx/.test(args.map((arg) => arg?.parentURL ?? arg)) || note("native", "hooks"));
    require("module").syncBuiltinESMExports();
  }

  function watchSqlite() {
    if (process.moduleLoadList.includes("NativeModule sqlite")) note("native", "node:sqlite");
  }

  const session = new (require("inspector").Session)();
  function ask(method, params) {
    let answer;
    session.post(method, params, (error, result) => (answer = result));
    return answer;
  }

  // Gives, for an offset in what V8 ran, the line of the file. A loader may have compiled it.
  function scriptOf({ scriptId, functions }, path) {
    let text = readFileSync(`${app}/${path}`, "utf8");
    if (functions[0].ranges[0].endOffset === text.length) return { text, lineOf: (line) => line };
    ask("Debugger.enable");
    const written = text;
    text = ask("Debugger.getScriptSource", { scriptId }).scriptSource;
    const inline = /sourceMappingURL=data:[^,]*base64,(\S+)\s*$/.exec(text)?.[1];
    if (inline) {
      const map = new (require("module").SourceMap)(JSON.parse(Buffer.from(inline, "base64")));
      return { text, lineOf: (line, column) => map.findEntry(line, column).originalLine };
    }
    // Node strips types, and a byte order mark, in place.
    const lineCount = (source) => source.replace(/\s*(\/\/# sourceURL=.*)?\s*$/, "").split("\n").length;
    if (lineCount(text) !== lineCount(written)) note("unobserved", path);
    return { text, lineOf: (line) => line };
  }

  function noteLines(coverage, path, kind) {
    if (!scripts.has(coverage.scriptId)) scripts.set(coverage.scriptId, { path, ...scriptOf(coverage, path) });
    const { text, lineOf } = scripts.get(coverage.scriptId);
    const kinds = [null, "import_lines", kind];
    const ran = new Uint8Array(text.length);
    // Outer ranges come first, so each character ends up with its innermost one.
    for (const { ranges } of coverage.functions) {
      const isTop = ranges[0].startOffset === 0 && ranges[0].endOffset >= text.length && ranges === coverage.functions[0].ranges;
      const mark = isTop && path !== own(process.argv[1]) ? 1 : 2;
      for (const { startOffset, endOffset, count } of ranges) ran.fill(count ? mark : 0, startOffset, endOffset);
    }
    note("import_lines", path, 0);
    let start = 0;
    text.split("\n").forEach((content, line) => {
      for (const { index } of content.matchAll(/\w+|[^\s\w{}();,]/g)) {
        const written = ran[start + index] ? lineOf(line, index) : undefined;
        if (written !== undefined) note(kinds[ran[start + index]], path, written + 1);
      }
      start += content.length + 1;
    });
  }

  function take(kind) {
    isOurs = true;
    try {
      for (const coverage of ask("Profiler.takePreciseCoverage").result) {
        const isFile = /^(file:|\/)/.test(coverage.url) && !coverage.url.includes("/node_modules/");
        const path = isFile && own(coverage.url.replace(/\?.*/, ""));
        if (path) noteLines(coverage, path, kind);
      }
    } catch {
      note("unobserved", "node");
    }
    isOurs = false;
  }

  function write() {
    try {
      appendFileSync(file, [...facts, ""].join("\n"));
    } catch {
      // With its first line gone, what is left of it is not believed.
      rmSync(file, { force: true });
    }
    facts.clear();
  }

  function end() {
    process.off("exit", end);
    take("lines");
    watchSqlite();
    const loaded = new Set([...scripts.values()].map((script) => script.path));
    for (const path of opened) if (path && !loaded.has(path)) note("opened", path);
    note("ended", `${process.pid}`);
    write();
  }

  note("began", `${process.pid}`);
  write();
  session.connect();
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  watchFiles();
  // The app's own listeners have run by then.
  process.on("exit", end);
  process.on("newListener", (event, listener) => {
    if (event === "exit" && listener !== end) queueMicrotask(() => process.off("exit", end).on("exit", end));
  });
  return { imported: () => take("import_lines"), end };
}

if (process.env.EVALBOT_FOOTPRINT && process.features.inspector && require("worker_threads").isMainThread) {
  process[Symbol.for("evalbot.footprint")] = watchFootprint(process.env.EVALBOT_FOOTPRINT, process.env.EVALBOT_APP);
}
