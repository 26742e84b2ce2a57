// The prelude is these files in one function, evaluated in each job's context on Node and QuickJS:
// determinism.js, clone.js, timers.js, globals.js and job.js. `engine` is what the runner lends it.

// The same numbers on every engine: the sfc32 generator.
function seededRandom(seed) {
  let [a, b, c, counter] = [0, seed >>> 0, Math.floor(seed / 2 ** 32), 1];
  const next = () => {
    const sum = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return (sum >>> 0) / 2 ** 32;
  };
  for (let round = 0; round < 15; round++) next();
  return next;
}

function holdClock(realm, now) {
  const RealDate = realm.Date;
  RealDate.now = () => now;
  realm.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (_, args, target) => Reflect.construct(RealDate, args.length ? args : [now], target),
    apply: () => new RealDate(now).toString(),
  });
  if (!engine.share) return;
  const formats = realm.Intl.DateTimeFormat.prototype;
  const { get } = Object.getOwnPropertyDescriptor(formats, "format");
  const { formatToParts } = formats;
  Object.defineProperty(formats, "format", {
    get() {
      return (date = now) => get.call(this)(date);
    },
  });
  formats.formatToParts = function (date = now) {
    return formatToParts.call(this, date);
  };
}
