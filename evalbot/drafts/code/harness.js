// Runs in the sandbox, as the body of a function of `plan` and `define`.
// harness.py does the same for Python.

let fuel = 0;
let gaps = null;
const lastSeen = new Map();

const REFUSED = '"refused"';
// What the step did not throw by a rule of its own.
const accidents = new WeakSet();
const accident = (error) => (accidents.add(error), error);
const isDeliberate = (error) =>
  plan.has_throw &&
  !accidents.has(error) &&
  !/^(Type|Reference|Syntax|Range|URI|Internal)Error$/.test(error?.name);

function tick(condition) {
  if (--fuel < 0) throw accident(new Error("it loops"));
  return condition;
}

function see(site, value) {
  if (gaps.length < plan.most_gaps && lastSeen.has(site - 1)) {
    const left = lastSeen.get(site - 1);
    const isAmount = (side) => typeof side === "number" || side instanceof Date;
    const gap = isAmount(left) && isAmount(value) ? left - value : left === value ? 0 : null;
    gaps.push([site, Number.isFinite(gap) ? gap : null]);
  }
  lastSeen.set(site, value);
  return value;
}

const versions = define(tick, see);
const quiet = new Proxy({}, { get: () => () => {} });
const steady = (key, value) =>
  plan.varying.includes(key) ? undefined : Object.is(value, NaN) ? "NaN" : value;

// As JSON, REFUSED, "threw", or null where a real replay would be an error.
async function conduct(version, fixtures, allowance) {
  const { trigger, inputs, steps, stubs } = JSON.parse(fixtures);
  const calls = [];
  let unanswered = false;
  const call = async (tool, args) => {
    const answers = stubs[tool];
    const earlier = calls.filter(([name]) => name === tool).length;
    calls.push([tool, JSON.parse(JSON.stringify(args ?? null))]);
    unanswered ||= !answers && plan.read_only.includes(tool);
    if (!answers) return { ok: true, stubbed: true };
    const stub = answers[Math.min(earlier, answers.length - 1)];
    if (stub.fails) throw accident(new Error(stub.fails));
    return JSON.parse(JSON.stringify(stub.returns));
  };
  const models = { generate: () => (unanswered = true) };
  fuel = allowance;
  try {
    const step = version(trigger, inputs, steps, plan.artifacts, { call }, models, () => {}, quiet);
    const $output = (await step()) ?? null;
    if (fuel < 0) return "threw";
    return unanswered ? null : JSON.stringify({ $output, $calls: calls }, steady);
  } catch (error) {
    return unanswered ? null : isDeliberate(error) ? REFUSED : "threw";
  }
}

async function trial([fixtures, mutants]) {
  gaps = [];
  const original = await conduct(versions.traced, fixtures, plan.fuel);
  if (original === null || original === "threw") return null;
  const allowance = plan.spare_fuel + 10 * (plan.fuel - fuel);
  if ((await conduct(versions.plain, fixtures, allowance)) !== original) return null;
  const killed = [];
  for (const number of mutants) {
    const mutated = await conduct(versions[number], fixtures, allowance);
    const failsToo = original === REFUSED && mutated === "threw";
    if (mutated !== null && mutated !== original && !failsToo) killed.push(number);
  }
  return [original, killed, gaps];
}

const results = [];
for (const request of plan.requests) results.push(await trial(request));
return results;
