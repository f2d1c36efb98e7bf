// The calls that wait for a person, child jobs' included.

import { post } from "./api.js";
import { action, h, keyed } from "./dom.js";
import { moment } from "./format.js";
import { alertLine, argumentList, jobLink } from "./parts.js";

const NAME = "stepwell.approver";

export function approvals(jobId, onDecided) {
  // The alert is outside the cards, since one that was decided elsewhere is about to go.
  const [cards, alert] = [h("div"), alertLine()];
  const element = h("section.approvals", { "aria-label": "Approvals", tabindex: -1 }, cards, alert);

  function card({ call_id, tool, arguments: values, job_id, expires_at }) {
    const input = (label, more) => h("input", { "aria-label": label, placeholder: label, ...more });
    const reason = input("Reason (optional)", { maxlength: 10_000 });
    const by = input("Your name", { maxlength: 512, value: localStorage.getItem(NAME) });
    const decide = action(alert, async ({ target, detail }) => {
      if (detail > 1) return; // The next card may have moved under a double click.
      localStorage.setItem(NAME, by.value);
      const decision = {
        approve: target === yes,
        reason: reason.value || null,
        by: by.value || null,
      };
      await post(`jobs/${jobId}/approvals/${encodeURIComponent(call_id)}`, decision);
      element.focus();
      onDecided();
    });
    const yes = h("button.primary", { onclick: decide }, "Approve");
    return h(
      "div.approval",
      { role: "group", "aria-label": `Approval of ${tool}` },
      h(
        "p",
        h("span", "Run ", h("b.mono", tool), job_id !== jobId && [" for ", jobLink(job_id)], "?"),
        h("small", `expires ${moment(expires_at)}`),
      ),
      argumentList(values),
      h("div.row", reason, by, h("button", { onclick: decide }, "Deny"), yes),
    );
  }

  const show = keyed(
    cards,
    (ask) => ask.call_id,
    (ask) => ({ element: card(ask) }),
  );
  return { element, update: (job) => show(job.pending_approvals) };
}
