// Calls providers, prompts and assertions as promptfoo does. Paths start at the step's `cwd`.
import { spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";

export async function provider({ file, options, vars, prompt, test, whole }) {
  const Provider = await load(file);
  const text = textOf(prompt, vars);
  const result = await new Provider(withEnv(options)).callApi(text, contextOf(text, vars, test));
  if (result?.error || result?.output == null) {
    throw new Error(result?.error || "the provider gave no `output`");
  }
  return whole ? JSON.parse(JSON.stringify(result)) : result.output;
}

// A text in place of a result fails its check, and leaves the others to run.
export async function assertion({ file, function: name, output, context, about, vars }) {
  const called = await load(file, name);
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
