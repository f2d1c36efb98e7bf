// A message to a job: it steers an unfinished one, and after a final one starts the next.

import { jobStarter, post } from "./api.js";
import { action, h, submitOnCtrlEnter } from "./dom.js";
import { alertLine } from "./parts.js";

const RECEIPTS = {
  steer: "Sent. It enters before the next model call.",
  follow_up: "Sent. It enters when the job would otherwise finish.",
};

export function composer() {
  const [alert, receipt, start] = [alertLine(), h("p.quiet", { role: "status" }), jobStarter()];
  const text = h("textarea", { rows: 1, required: true, "aria-label": "Message" });
  const steer = h("button", { value: "steer", title: "Before the next model call" }, "Steer");
  const later = h("button", { value: "follow_up", title: "When it would finish" }, "Follow up");
  const next = h("button", "Start next job");
  let job;

  async function send({ submitter }) {
    const content = text.value;
    if (job.finished_at) {
      const { agent, conversation_id, user } = job;
      location.hash = `#/jobs/${(await start({ agent, conversation_id, user, input: content })).id}`;
      return;
    }
    const deliver = submitter?.value ?? "steer";
    await post(`jobs/${job.id}/messages`, { content, deliver });
    if (text.value === content) text.value = "";
    receipt.textContent = RECEIPTS[deliver];
  }

  function update(latest) {
    job = latest;
    const final = Boolean(job.finished_at);
    element.hidden = final && Boolean(job.parent_id);
    steer.hidden = later.hidden = final;
    next.hidden = !final;
    text.placeholder = final ? "Continue this conversation" : "Message this job";
    if (final) receipt.textContent = "";
  }

  text.addEventListener("keydown", submitOnCtrlEnter);
  text.addEventListener("input", () => (receipt.textContent = ""));
  const element = h(
    "form.composer",
    { hidden: true, onsubmit: action(alert, send) },
    h("div.row", text, steer, later, next),
    alert,
    receipt,
  );
  return { element, update };
}
