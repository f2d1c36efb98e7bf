// The job list. Its filters and its place are in the URL, so a view can be bookmarked.

import { get, getAll } from "./api.js";
import { h, keyed, redrawn } from "./dom.js";
import { cost, count, excerpt, moment, runtime, tokens } from "./format.js";
import { poll } from "./live.js";
import { alertLine, badge, field, jobLink, listLink, showTrouble } from "./parts.js";

const STATUSES = ["queued", "running", "waiting", "succeeded", "incomplete", "failed", "cancelled"];
const TYPED_FILTERS = { user: "User", conversation_id: "Conversation", parent_id: "Parent job" };
const COLUMNS = [
  ["Status", "", (job) => badge(job.status)],
  ["Agent", "", (job) => [job.agent, job.parent_id && h("small", " child")]],
  ["User", "clip", (job) => excerpt(job.user)],
  ["Outcome", "clip wide quiet", outcome],
  ["Iterations", "number", (job) => count(job.iterations)],
  ["Tokens", "number", (job) => tokens(job.usage)],
  ["Cost", "number", (job) => cost(job.usage.cost_usd)],
  ["Time", "number", runtime],
  ["Created", "number quiet", (job) => moment(job.created_at)],
];

export function listPage(query, signal) {
  const [alert, rows, footer] = [alertLine(), h("tbody"), h("p.pager")];
  const showRows = keyed(rows, (job) => job.id, row);
  const showFooter = redrawn(footer, pager);
  const form = filterForm(query, signal);
  let cursor = query.get("cursor") ?? "";
  let watch;

  function load() {
    watch?.abort();
    watch = new AbortController();
    const life = { signal: AbortSignal.any([signal, watch.signal]) };
    const filters = filtersOf(form);
    const refresh = async () => {
      let page = { data: [], next_cursor: cursor };
      // With several filters, a page may be empty and not the last.
      while (!page.data.length && page.next_cursor !== null) {
        page = await get("jobs", { query: { ...filters, cursor: page.next_cursor }, ...life });
      }
      showRows(page.data);
      showFooter({ filters, cursor, next: page.next_cursor, empty: !page.data.length });
    };
    poll(refresh, { ...life, onTrouble: (error) => showTrouble(alert, error) });
  }

  form.addEventListener("change", () => {
    cursor = "";
    history.replaceState(null, "", `#/?${new URLSearchParams(filtersOf(form))}`);
    load();
  });
  load();
  const titles = COLUMNS.map(([title, style]) => h("th", { class: style }, title));
  const table = h("table.jobs", h("thead", h("tr", h("th", "Job"), titles)), rows);
  return h(
    "div.page",
    h("div.toolbar", h("h1", "Jobs"), form),
    alert,
    h("div.sheet", table),
    footer,
  );
}

function filterForm(query, signal) {
  const menu = (name, values) => {
    const select = h("select", { name }, new Option("any", ""));
    for (const value of new Set([...values, query.get(name)])) {
      if (value) select.add(new Option(value, value, false, value === query.get(name)));
    }
    return select;
  };
  const agents = menu("agent", []);
  getAll("agents", signal).then(
    (all) => all.forEach(({ name }) => name !== query.get("agent") && agents.add(new Option(name))),
    () => {}, // The list itself says what is wrong.
  );
  return h(
    "form.filters",
    { role: "search", onsubmit: (event) => event.preventDefault() },
    field("Status", menu("status", STATUSES)),
    field("Agent", agents),
    Object.entries(TYPED_FILTERS).map(([name, label]) =>
      field(label, h("input", { name, value: query.get(name), spellcheck: "false" })),
    ),
  );
}

function filtersOf(form) {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
}

function row({ id }) {
  const cells = COLUMNS.map(([, style]) => h("td", { class: style }));
  const draws = COLUMNS.map(([, , draw], at) => redrawn(cells[at], draw));
  return {
    element: h("tr", h("td", jobLink(id)), cells),
    // The clock is part of the data while a job runs, so that its time moves on.
    update: (job) => draws.forEach((draw) => draw({ ...job, now: job.finished_at ?? Date.now() })),
  };
}

function outcome(job) {
  const tools = job.pending_approvals.map(({ tool }) => tool).join(", ");
  if (tools) return excerpt(`Asks to run ${tools}`);
  if (job.status === "incomplete") return `Reached ${job.stop_reason}`;
  return excerpt(job.error?.message ?? job.output ?? job.phase?.replace("_", " "));
}

function pager({ filters, cursor, next, empty }) {
  const unfiltered = !cursor && !Object.keys(filters).length;
  return [
    empty && h("span.quiet", unfiltered ? "No jobs yet." : "No jobs match."),
    empty && unfiltered && h("a", { href: "#/new" }, "Start one"),
    cursor && listLink(filters, "Newest"),
    next && listLink({ ...filters, cursor: next }, "Older"),
  ];
}
