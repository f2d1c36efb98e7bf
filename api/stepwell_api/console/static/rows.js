// The timeline's kinds of row.

import { fill, h } from "./dom.js";
import { duration } from "./format.js";

export function note(tone, ...content) {
  return h("p.note", { "data-tone": tone }, ...content);
}

/** A line that opens. Its inside is drawn only then, which keeps a long job light. */
export function disclosure(name, preview, draw) {
  const inside = h("div.inside");
  const line = h("summary.line", h("span.name", name), h("span.preview", preview));
  return h("details", { ontoggle: () => fill(inside, draw()) }, line, inside);
}

/** A step's line: its state, and a bar that places it within its iteration. */
export class StepLine {
  preview = h("span.preview");
  #label = h("span.label");
  #bar = h("i");
  #from;

  constructor(tag, name) {
    this.name = h("span.name", name);
    const track = h("span.track", { "aria-hidden": "true" }, this.#bar);
    this.element = h(`${tag}.line`, this.name, this.preview, track, this.#label);
  }

  show(state, label = state) {
    this.element.dataset.state = state;
    this.#label.textContent = label;
  }

  /** Times are in ms from the iteration's start. */
  start(at) {
    this.#bar.style.setProperty("--from", (this.#from ??= at));
    this.#bar.className = "bar";
    this.show("running");
  }

  finish(at, state, word) {
    this.#bar.style.setProperty("--to", at);
    const time = this.#from === undefined ? null : duration(at - this.#from);
    this.show(state, [word, time].filter(Boolean).join(" · "));
  }
}
