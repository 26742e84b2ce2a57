// The Date & Time node. n8n reads a time without a zone in its server's, which is taken to be UTC.
const parameter = (key, usual = "") => read(job.parameters, key, usual);
const valid = (time, value) => (time.isValid ? time : refuse(`\`${value}\` is not a date`));

function fromText(text, zone = "utc") {
  const { DateTime } = luxon();
  const times = ["fromISO", "fromSQL", "fromRFC2822"].map((reader) => DateTime[reader](text, { zone }));
  return valid(times.find((time) => time.isValid) ?? DateTime.fromMillis(Date.parse(text) || NaN, { zone }), text);
}

// Seconds, or milliseconds from twelve digits on.
function fromNumber(value) {
  const number = Number.isInteger(Number(value)) ? Number(value) : value * 1000;
  return valid(luxon().DateTime.fromMillis(String(number).length < 12 ? number * 1000 : number), value);
}

function timeOf(value, zone, format) {
  if (value?.isLuxonDateTime) return value;
  if (value === undefined) refuse("its date has no value");
  if (format ? Number.isInteger(value) : !Number.isNaN(Number(value))) return fromNumber(value).setZone(zone ?? "Etc/UTC");
  const time = format ? valid(luxon().DateTime.fromFormat(value, format), value) : fromText(value);
  // Of an offset, n8n keeps only whole hours east of Greenwich.
  const hours = /\+(\d\d)/.exec(value)?.[1];
  return time.setZone(zone ?? (hours ? `Etc/GMT-${Number(hours)}` : "Etc/UTC"));
}

const localTime = (key) => timeOf(parameter(key), job.timezone);
const shifted = (way) => () => String(localTime("magnitude")[way]({ [parameter("timeUnit", "days")]: parameter("duration", 0) }));

function currentDate({ timezone }) {
  const now = luxon().DateTime.now().setZone(timezone || job.timezone);
  if (!now.isValid) refuse(`\`${timezone}\` is not a time zone`);
  return String(parameter("includeTime", true) ? now : now.startOf("day"));
}

function formatted({ timezone, fromFormat }) {
  const date = parameter("date");
  const format = parameter("format", "MM/dd/yyyy");
  if (date === null || date === undefined) return date;
  return timeOf(date, timezone ? job.timezone : undefined, fromFormat).toFormat(format === "custom" ? parameter("customFormat") : format);
}

function rounded() {
  const isUp = parameter("mode") === "roundUp";
  const unit = parameter(isUp ? "to" : "toNearest", "month");
  return String(localTime("date").plus({ [unit]: isUp ? 1 : 0 }).startOf(unit));
}

function between({ isoString }) {
  const span = localTime("endDate").diff(localTime("startDate"), parameter("units", ["day"]));
  return isoString ? String(span) : span.toObject();
}

// Each with the field that it sets by default.
const OPERATIONS = {
  getCurrentDate: ["currentDate", currentDate],
  addToDate: ["newDate", shifted("plus")],
  subtractFromDate: ["newDate", shifted("minus")],
  formatDate: ["formattedDate", formatted],
  roundDate: ["roundedDate", rounded],
  getTimeBetweenDates: ["timeDifference", between],
  extractDate: ["datePart", () => localTime("date").get(parameter("part", "month").replace("week", "weekNumber"))],
};

// Version 1 has the formats of Moment.js. These are Luxon's for them.
const MOMENT_TOKENS = {
  YYYY: "yyyy", YY: "yy", MMMM: "MMMM", MMM: "MMM", MM: "MM", M: "M", DD: "dd", D: "d", DDDD: "ooo", DDD: "o",
  dddd: "cccc", ddd: "ccc", HH: "HH", H: "H", hh: "hh", h: "h", mm: "mm", m: "m", ss: "ss", s: "s", SSS: "SSS",
  A: "a", Z: "ZZ", ZZ: "ZZZ", X: "X", x: "x", Q: "q", WW: "WW", W: "W", T: "'T'",
};

function luxonFormat(format) {
  return format.replace(/\[([^\]']+)\]|(([A-Za-z])\3*o?|['\\[])/g, (_, text, token) => (text ? `'${text}'` : chosen(MOMENT_TOKENS, token, "date token")));
}

function firstVersion({ fromFormat, fromTimezone, toTimezone }) {
  const given = parameter("value");
  const value = given?.isLuxonDateTime ? given.toISO() : given;
  const parsed = (zone) => (fromFormat ? valid(luxon().DateTime.fromFormat(String(value), luxonFormat(fromFormat), { zone }), value) : fromText(value, zone));
  if (parameter("action") === "calculate") {
    const time = typeof value === "number" && !fromFormat ? luxon().DateTime.fromMillis(value) : parsed("utc");
    const way = parameter("operation") === "subtract" ? "minus" : "plus";
    return time.toUTC()[way]({ [parameter("timeUnit", "days")]: parameter("duration", 0) }).toISO();
  }
  const hasZones = fromTimezone || toTimezone;
  const time = Number.isNaN(Number(value)) ? parsed(hasZones ? fromTimezone || job.timezone : "utc") : fromNumber(value);
  return time.setZone(hasZones ? toTimezone || job.timezone : "utc").toFormat(luxonFormat(parameter("toFormat", "MM/DD/YYYY")));
}

function main() {
  return forEachItem(() => {
    const options = parameter("options", {});
    const { json, binary } = inputItems[current];
    if (job.node.version < 2) return [{ json: { ...json, [parameter("dataPropertyName", "data")]: firstVersion(options) }, binary }];
    const [usual, calculate] = chosen(OPERATIONS, parameter("operation", "getCurrentDate"), "operation");
    const own = { [parameter("outputFieldName", usual)]: calculate(options) };
    return [options.includeInputFields ? { json: { ...json, ...own }, binary } : { json: own }];
  });
}
