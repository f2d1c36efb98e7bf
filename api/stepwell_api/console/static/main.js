// Shows the page that the URL's fragment names. A page lives until its `signal` aborts.

import { apiKey, whenUnauthorized } from "./api.js";
import { h } from "./dom.js";
import { jobPage } from "./job-page.js";
import { keyPage } from "./key-page.js";
import { listPage } from "./list-page.js";
import { startPage } from "./start-page.js";

const main = document.querySelector("main");
const forget = document.querySelector("#forget-key");
let visit;

function show(page) {
  visit?.abort();
  visit = new AbortController();
  forget.hidden = !apiKey.get();
  main.replaceChildren(page(visit.signal));
  const heading = main.querySelector("h1");
  heading.tabIndex = -1;
  document.title = `${heading.textContent} · Stepwell`;
  (main.querySelector("[autofocus]") ?? heading).focus();
}

function route() {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/s);
  const query = new URLSearchParams(search);
  const [, id] = path.match(/^\/jobs\/([\w-]+)$/) ?? [];
  if (id) show((signal) => jobPage(id, signal));
  else if (path === "/new") show((signal) => startPage(query, signal));
  else if (path === "/" || !path) show((signal) => listPage(query, signal));
  else show(() => h("div.page", h("h1", "No such page"), h("a", { href: "#/" }, "See all jobs")));
}

whenUnauthorized(() => {
  const refused = Boolean(apiKey.get());
  apiKey.forget();
  show(() => keyPage(refused, route));
});
forget.addEventListener("click", () => {
  apiKey.forget();
  route();
});
addEventListener("hashchange", route);
route();
