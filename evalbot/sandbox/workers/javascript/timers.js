// Timers belong to the job's context, so they end with it.
const LONGEST_WAIT = 2 ** 31 - 1;
const realNow = Date.now;
const timers = new Map();
let lastTimer = 0;

function addTimer(callback, delay, args, repeats) {
  if (typeof callback !== "function") throw new TypeError("a timer needs a function");
  const id = ++lastTimer;
  const period = delay >= 1 && delay <= LONGEST_WAIT ? Number(delay) : 0;
  timers.set(id, { id, due: realNow() + period, period, repeats, fire: () => callback(...args) });
  engine.wake();
  const handle = { ref: () => handle, unref: () => handle, [Symbol.toPrimitive]: () => id };
  return handle;
}

function clearTimer(handle) {
  timers.delete(Number(handle));
}

// Fires the next timer if it is due. Returns the milliseconds until there is more to do.
function advanceTimers() {
  let next;
  for (const timer of timers.values()) if (!next || timer.due < next.due) next = timer;
  const wait = next ? next.due - realNow() : LONGEST_WAIT;
  if (wait > 0) return Math.min(wait, LONGEST_WAIT);
  if (next.repeats) next.due = realNow() + Math.max(next.period, 1);
  else timers.delete(next.id);
  next.fire();
  return 0;
}
