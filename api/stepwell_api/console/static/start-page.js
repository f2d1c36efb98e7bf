// The form that starts a job.

import { getAll, jobStarter, upload } from "./api.js";
import { action, fill, h, submitOnCtrlEnter } from "./dom.js";
import { parseJson } from "./format.js";
import { poll } from "./live.js";
import { alertLine, field, showTrouble } from "./parts.js";

const LIMITS = ["max_iterations", "max_tool_calls", "max_total_tokens", "max_cost_usd", "timeout"];
const LAST_AGENT = "stepwell.agent";

export function startPage(query, signal) {
  const [alert, about] = [alertLine(), h("div.about")];
  const agent = h("select", { required: true, onchange: describe });
  const input = h("textarea", { rows: 7, autofocus: true, onkeydown: submitOnCtrlEnter });
  const files = h("input", { type: "file", multiple: true });
  const [conversation, user] = [h("input", { placeholder: "a new one" }), h("input")];
  const metadata = h("textarea.mono", { rows: 2, placeholder: '{"ticket": 42}' });
  const limits = LIMITS.map((name) => h("input", { name, type: "number", min: 0, step: "any" }));
  const [start, uploaded] = [jobStarter(), new WeakMap()];
  let agents = [];

  function describe() {
    const chosen = agents.find(({ name }) => name === agent.value);
    const chip = ({ name, description, needs_approval }) =>
      h("span.chip", { title: description }, name, needs_approval && h("small", " approval"));
    fill(about, chosen?.description && h("p.quiet", chosen.description), chosen?.tools.map(chip));
    for (const limit of limits) limit.placeholder = chosen?.limits[limit.name] ?? "none";
  }

  async function loadAgents() {
    agents = await getAll("agents", signal);
    const wanted = query.get("agent") ?? localStorage.getItem(LAST_AGENT);
    fill(
      agent,
      agents.map(({ name }) => new Option(name, name, false, name === wanted)),
    );
    describe();
    return true;
  }

  async function submit() {
    const fields = {
      agent: agent.value,
      input: input.value || null,
      conversation_id: conversation.value || null,
      user: user.value || null,
      metadata: parseMetadata(metadata.value),
      ...Object.fromEntries(limits.map(({ name, value }) => [name, value ? Number(value) : null])),
    };
    for (const file of files.files) if (!uploaded.has(file)) uploaded.set(file, await upload(file));
    const job = await start({ ...fields, files: [...files.files].map((f) => uploaded.get(f).id) });
    localStorage.setItem(LAST_AGENT, job.agent);
    location.hash = `#/jobs/${job.id}`;
  }

  poll(loadAgents, { signal, onTrouble: (error) => showTrouble(alert, error) });
  const options = h(
    "div.options",
    field("Conversation", conversation),
    field("User", user),
    limits.map((limit) => field(limit.name, limit, limit.name === "timeout" && "seconds")),
    field("Metadata", metadata, "JSON"),
  );
  return h(
    "form.page.form",
    { onsubmit: action(alert, submit) },
    h("h1", "New job"),
    field("Agent", agent),
    about,
    field("Input", input),
    field("Files", files),
    h("details", h("summary", "Options"), options),
    alert,
    h("div", h("button.primary", "Start job"), h("small", " or Ctrl+Enter")),
  );
}

function parseMetadata(text) {
  try {
    return text.trim() ? parseJson(text) : null;
  } catch (error) {
    throw new Error(`Metadata must be a JSON object. ${error.message}`);
  }
}
