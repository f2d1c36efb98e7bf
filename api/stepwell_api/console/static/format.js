// Values as people read them.

const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Default_Ignorable_Code_Point}\u2028\u2029]/gu;
const NUMBER = new Intl.NumberFormat("en");
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** Keeps the digits of long integers, so that an approver reads the id that the tool will get. */
export function parseJson(text) {
  if (!JSON.rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    Math.abs(typeof value === "number" && value) > Number.MAX_SAFE_INTEGER
      ? JSON.rawJSON(source)
      : value,
  );
}

/** Spells out the characters that would hide or reorder text. */
export function revealed(text) {
  return text.replace(INVISIBLE, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

export function asText(value, indent = 2) {
  return typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");
}

/** The start of a value, for one line. */
export function excerpt(value) {
  return revealed(
    asText(value ?? "", 0)
      .slice(0, 200)
      .replace(/\s+/g, " "),
  );
}

export function count(number) {
  return number == null ? "unknown" : NUMBER.format(number);
}

export function tokens({ input_tokens, output_tokens }) {
  return input_tokens == null ? "–" : count(input_tokens + output_tokens);
}

export function cost(usd) {
  if (usd == null) return "–";
  return usd > 0 && usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd && usd < 1 ? 4 : 2)}`;
}

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function runtime({ started_at, finished_at }) {
  if (!started_at) return "–";
  return duration((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at));
}

export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? CLOCK.format(date) : `${DAY.format(date)}, ${CLOCK.format(date)}`;
}

export function shortId(id) {
  return id.slice(0, 12);
}
