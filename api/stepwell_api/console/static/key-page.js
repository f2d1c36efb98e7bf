import { apiKey } from "./api.js";
import { h } from "./dom.js";
import { field } from "./parts.js";

export function keyPage(refused, onKey) {
  const key = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(key.value.trim());
    onKey();
  };
  return h(
    "form.page.form.key",
    { onsubmit },
    h("h1", "This API needs a key"),
    h("p.quiet", "Give one from STEPWELL_API_KEYS, without its tenant. Only this tab keeps it."),
    field("API key", key),
    refused && h("p.alert", { role: "alert" }, "The API does not know that key."),
    h("div", h("button.primary", "Continue")),
  );
}
