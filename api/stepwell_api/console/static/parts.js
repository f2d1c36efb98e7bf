// Small pieces that several pages show.

import { fill, h } from "./dom.js";
import { asText, count, revealed, shortId } from "./format.js";

const LONG_TEXT = 20_000; // Laying out megabytes would freeze the tab.

export function badge(status) {
  return h("span.badge", { "data-state": status }, status);
}

export function jobLink(id) {
  return h("a.mono", { href: `#/jobs/${id}`, title: id }, shortId(id));
}

export function listLink(filters, text) {
  return h("a", { href: `#/?${new URLSearchParams(filters)}` }, text);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label, hint && h("small", ` (${hint})`)), control);
}

export function alertLine() {
  return h("p.alert", { role: "alert" });
}

/** Says why a page is out of date, or with null that it no longer is. */
export function showTrouble(alert, error) {
  const text = !error ? "" : error.lasting ? error.message : "Cannot reach the API. Reconnecting…";
  if (alert.textContent !== text) alert.textContent = text;
}

/** Name and value pairs, without those that have no value. */
export function pairs(entries) {
  const known = entries.filter(([, value]) => value != null);
  return h(
    "dl",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export function longText(selector, text) {
  if (text.length <= LONG_TEXT) return h(selector, text);
  const more = h("button", { type: "button" }, `Show all ${count(text.length)} characters`);
  const element = h(selector, text.slice(0, LONG_TEXT), "… ", more);
  more.addEventListener("click", () => fill(element, text));
  return element;
}

export function code(value) {
  return longText("pre", revealed(asText(value)));
}

/** Arguments as JSON values, but for text of several lines, such as code, which is shown as it is. */
export function argumentList(values) {
  if (values?.constructor !== Object || !Object.keys(values).length) return code(values);
  const isBlock = (value) => typeof value === "string" && value.includes("\n");
  const list = pairs(
    Object.entries(values).map(([name, value]) => [
      revealed(name).replaceAll("\n", "\\n"),
      code(isBlock(value) ? value : JSON.stringify(value, null, 2)),
    ]),
  );
  list.className = "arguments";
  return list;
}
