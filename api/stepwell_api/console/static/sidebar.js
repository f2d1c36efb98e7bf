// A job's plan, usage, files and particulars.

import { download } from "./api.js";
import { action, h, redrawn } from "./dom.js";
import { cost, count, moment, revealed, runtime, size, tokens } from "./format.js";
import { alertLine, code, jobLink, listLink, pairs } from "./parts.js";

export function sidebar() {
  const element = h("aside", { "aria-label": "About this job" });
  const section = (title, draw) => {
    const body = element.appendChild(h("section", { "aria-label": title }));
    return redrawn(body, (data) => {
      const content = draw(data);
      return content && [h("h2", title), content];
    });
  };
  const showPlan = section("Plan", plan);
  const showUsage = section("Usage", usage);
  const showFiles = section("Files", files);
  const showDetails = section("Details", details);
  const showMetadata = section("Metadata", (data) => Object.keys(data).length > 0 && code(data));

  function update(job) {
    const { conversation_id, parent_id, user, created_at, finished_at } = job;
    showUsage({ ...job.usage, iterations: job.iterations, time: runtime(job) });
    showFiles(job.files);
    showDetails({ conversation_id, parent_id, user, created_at, finished_at });
    showMetadata(job.metadata);
  }

  return { element, update, showPlan };
}

function plan(steps) {
  const step = ({ title, status }) =>
    h("li", { "data-status": status }, title, h("span.unseen", ` (${status})`));
  return steps.length > 0 && h("ol.plan", steps.map(step));
}

function usage(totals) {
  const labels = Object.entries(totals.by_label);
  const share = ([label, part]) =>
    h(
      "tr",
      h("td", label),
      [tokens(part), cost(part.cost_usd)].map((n) => h("td.number", n)),
    );
  return [
    pairs([
      ["Time", totals.time],
      ["Iterations", count(totals.iterations)],
      ["Model calls", count(totals.model_calls)],
      ["Tokens in", count(totals.input_tokens)],
      ["Cached", totals.cached_tokens ? count(totals.cached_tokens) : null],
      ["Tokens out", count(totals.output_tokens)],
      ["Cost", totals.cost_usd == null ? "unknown" : cost(totals.cost_usd)],
    ]),
    labels.length > 1 &&
      h("table", { "aria-label": "Tokens and cost by label" }, labels.map(share)),
  ];
}

function files(all) {
  const alert = alertLine();
  const item = (file) =>
    h(
      "li",
      h("button.link", { onclick: action(alert, () => download(file)) }, revealed(file.name)),
      h("small", file.kind === "input" && "input, ", size(file.size)),
    );
  return all.length > 0 && [h("ul.files", all.map(item)), alert];
}

function details({ conversation_id, parent_id, user, created_at, finished_at }) {
  return pairs([
    ["Conversation", listLink({ conversation_id }, conversation_id)],
    ["Parent", parent_id && jobLink(parent_id)],
    ["User", user && listLink({ user }, user)],
    ["Created", moment(created_at)],
    ["Finished", finished_at && moment(finished_at)],
  ]);
}
