// Calls providers, prompts and assertions as promptfoo does. Paths start at the step's `cwd`.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

// The same each time, so that a replay asks the same.
const UUID = "00000000-0000-4000-8000-000000000000";

// The assertions in `then` run here, so that they see the files that it wrote.
export async function provider({ file, options, vars, prompt, test, whole, then = [] }) {
  const Provider = await load(file);
  const text = textOf(prompt, vars);
  const result = await new Provider(withEnv(options)).callApi(text, contextOf(text, vars, test));
  if (result?.error || result?.output == null) {
    throw new Error(result?.error || "the provider gave no `output`");
  }
  if (!whole) return result.output;
  const response = JSON.parse(JSON.stringify(result));
  const context = { prompt: text, providerResponse: response };
  const verdicts = [];
  for (const each of then) {
    verdicts.push(await assertion({ ...each, output: response.output, context, vars }));
  }
  return then.length ? { ...response, verdicts } : response;
}

// A text in place of a result fails its check, and leaves the others to run.
export async function assertion({ file, function: name, output, context, about, vars }) {
  const called = file ? await load(file, name) : inline("output", about.code);
  if (typeof called !== "function") throw new Error(`${file} has no such function`);
  const given = { ...context, vars, config: about.config, test: { ...about.test, vars } };
  if (given.providerResponse) given.metadata = given.providerResponse.metadata;
  let lacked, result;
  for (const key of ["prompt", "provider", "providerResponse", "metadata", "logProbs", "trace"]) {
    if (!(key in given)) Object.defineProperty(given, key, { get: () => void (lacked = key) });
  }
  try {
    result = await called(output, given);
  } catch (error) {
    result = `it threw ${error}`;
  }
  if (lacked) throw new Error(`evalbot does not give this code \`context.${lacked}\``);
  return JSON.parse(JSON.stringify(result ?? null));
}

export async function transform({ file, function: name, code, output, context, vars }) {
  const called = file ? await load(file, name) : inline("output", code);
  const result = await called(output, { vars, metadata: context.providerResponse?.metadata });
  if (result == null) throw new Error("the transform gave nothing");
  return result;
}

export async function transform_vars({ file, function: name, code, work, vars }) {
  if (!work) return vars;
  const called = file ? await load(file, name) : inline("vars", code);
  const own = Object.fromEntries(work.own.map((key) => [key, work.lists[key] ?? vars[key]]));
  const given = structuredClone(own);
  const result = await called(given, { prompt: {}, uuid: UUID });
  if (!result || typeof result !== "object") throw new Error("`transformVars` gave no object");
  const made = { ...given, ...result };
  for (const [key, value] of Object.entries(made)) {
    const isSame = JSON.stringify(value) === JSON.stringify(own[key]);
    if (isSame && key in work.lists) {
      made[key] = vars[key];
      continue;
    }
    if (!isSame && work.fixed.includes(key)) {
      throw new Error(`\`transformVars\` changes \`${key}\`, which a check has as it was`);
    }
    if (work.expands && Array.isArray(value) && typeof value[0] === "string") {
      throw new Error(`\`${key}\` is a list, of which promptfoo makes several tests`);
    }
    if (typeof value === "string" && value.startsWith("file://")) {
      const path = isSame ? work.files[key] : value.slice(7);
      if (!/(^|\/)[^./]+$|\.(txt|md|json|csv|html|xml)$/.test(path)) {
        throw new Error(`only a text can be read for \`${key}\``);
      }
      made[key] = readFileSync(path, "utf8").trim();
    }
    made[key] ??= "";
  }
  return { ...vars, ...made };
}

export async function make_vars({ file, work, prompt, vars }) {
  for (const name of work?.names ?? []) {
    const result = await (await load(file))(name, prompt, vars);
    if (result?.error || !result?.output) {
      throw new Error(result?.error || `${file} gave no \`output\``);
    }
    vars = { ...vars, [name]: result.output };
  }
  return vars;
}

export function command({ words, options, vars, prompt, test }) {
  const text = textOf(prompt, vars);
  const context = contextOf(text, vars, test);
  return run(...words, text, JSON.stringify(withEnv(options)), JSON.stringify(context));
}

function run(program, ...words) {
  const done = spawnSync(program, words, { encoding: "utf8" });
  if (done.error) throw done.error;
  const output = done.stdout.trim().replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
  if (done.status !== 0 || (done.stderr.trim() && !output)) {
    throw new Error(`${program} exited with ${done.status}: ${done.stderr.slice(-2000)}`);
  }
  return output;
}

export async function make_prompt({ file, function: name, context, vars }) {
  let made = await (await load(file, name))({ ...context, vars });
  if (made?.prompt !== undefined) {
    if (Object.keys(made.config ?? {}).length) {
      throw new Error("move the `config` that the function gives to the step's `params`");
    }
    made = made.prompt;
  }
  if (made == null) throw new Error("the function gave no prompt");
  return promptOf(made, vars);
}

export function print_prompt({ words, context, vars }) {
  return promptOf(run(...words, JSON.stringify({ ...context, vars })), vars);
}

function promptOf(made, vars) {
  const data = filled(typeof made === "string" ? parsed(made) : made, vars);
  const text = asText(data);
  return { text, messages: Array.isArray(data) ? data : [{ role: "user", content: text }] };
}

function inline(first, code) {
  const require = createRequire(resolve("inline.js"));
  const shim = new Proxy(process, { get: (own, key) => (key === "mainModule" ? { require } : own[key]) });
  const called = new Function(first, "context", "process", "require", code);
  return (value, context) => called(value, context, shim, require);
}

async function load(file, name) {
  const module = await import(pathToFileURL(file).href);
  const main = module.default?.default ?? module.default ?? module;
  return name ? (main[name] ?? module[name]) : main;
}

// A variable that is not set leaves its tag, as in promptfoo.
function withEnv(options) {
  const value = (tag, name) => JSON.stringify(process.env[name] ?? tag).slice(1, -1);
  return JSON.parse(JSON.stringify(options).replace(/\{\{ *env\.(\w+) *\}\}/g, value));
}

function contextOf(text, vars, test) {
  return { vars, test: { ...test, vars }, prompt: { raw: text } };
}

function textOf(prompt, vars) {
  return prompt?.template_in ? filled(vars[prompt.template_in].trim(), vars) : asText(prompt);
}

function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function parsed(text) {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function filled(value, vars) {
  const variable = (tag, name) => {
    if (!name) throw new Error(`only a variable's name can be filled in here, not ${tag}`);
    return asText(vars[name] ?? "");
  };
  const tags = /\{\{\s*(\w+)\s*\}\}|\{\{.*?\}\}|\{%.*?%\}/g;
  return JSON.parse(JSON.stringify(value), (_, item) =>
    typeof item === "string" ? item.replace(tags, variable) : item,
  );
}
