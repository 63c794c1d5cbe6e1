// What the page is showing, and the loop that keeps it fresh.

import { Unauthorized, getOverview, hasToken, useToken } from "./api.js";
import { showCauses } from "./causes.js";
import { showCharts } from "./charts.js";
import { byId, latestOnly } from "./dom.js";
import { showSchema } from "./schema.js";
import { showTopics } from "./topics.js";
import { aimTrialAt, limitTrialTo } from "./trial.js";

/** @import { Overview } from "./api.js" */

const REFRESH_MS = 2000;

const main = byId("main", HTMLElement);
const heading = byId("scope", HTMLElement);
const filter = byId("filter", HTMLInputElement);
const status = byId("status", HTMLElement);
const pause = byId("pause", HTMLButtonElement);
const signIn = byId("sign-in", HTMLFormElement);
const token = byId("token", HTMLInputElement);
const orderButtons = [...byId("topics-table", HTMLElement).querySelectorAll("button")];

const view = {
  topic: /** @type {string | null} */ (null),
  filter: "",
  order: "invalid",
  causes_page: 0,
  topics_page: 0,
};
let paused = false;
const load = latestOnly(show, showError);

/** @param {Partial<typeof view>} [changes] */
function refresh(changes) {
  return load(getOverview(Object.assign(view, changes)));
}

/** @param {Overview} overview */
function show(overview) {
  const filtered = view.filter.trim() !== "";
  showCharts(overview);
  showCauses(overview.causes, filtered);
  showTopics(overview.topics, filtered, view.topic);
  limitTrialTo(overview.max_payload_bytes);
  for (const { parentElement, value } of orderButtons) {
    if (parentElement)
      parentElement.ariaSort = value !== view.order ? null : value === "name" ? "ascending" : "descending";
  }
  byId("version", HTMLElement).textContent = overview.version;
  if (paused) showStatus("idle", "Paused");
  else showStatus(overview.draining ? "idle" : "live", overview.draining ? "Shutting down" : "Live");
  [main.hidden, signIn.hidden] = [false, true];
}

/** @param {Error} error */
function showError(error) {
  if (!(error instanceof Unauthorized)) return showStatus("lost", `Out of date: ${error.message}`);
  showStatus("idle", "Signed out");
  [main.hidden, signIn.hidden] = [true, false];
  byId("sign-in-fault", HTMLElement).textContent = hasToken() ? "The proxy does not accept that token." : "";
  token.focus();
}

/** @type {(state: "live" | "idle" | "lost", text: string) => void} */
function showStatus(state, text) {
  status.dataset.state = state;
  // A screen reader announces each change.
  if (status.textContent !== text) status.textContent = text;
}

/** The chosen topic is in the address, so that it can be shared and the back button works. */
function followAddress() {
  const topic = new URLSearchParams(location.hash.slice(1)).get("topic") || null;
  heading.textContent = topic ?? "All topics";
  document.title = topic ? `${topic} · schemagate` : "schemagate";
  byId("all-topics", HTMLElement).hidden = topic === null;
  aimTrialAt(topic);
  showSchema(topic);
  return refresh({ topic, causes_page: 0 });
}

/** @param {"causes" | "topics"} table */
function followPager(table) {
  byId(`${table}-pager`, HTMLElement).addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) refresh({ [`${table}_page`]: Number(target.value) });
  });
}

followPager("causes");
followPager("topics");
for (const button of orderButtons) {
  button.addEventListener("click", () => refresh({ order: button.value, topics_page: 0 }));
}
filter.addEventListener("input", () => refresh({ filter: filter.value, causes_page: 0, topics_page: 0 }));
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
  refresh();
});
signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(token.value.trim());
  signIn.reset();
  followAddress();
});
addEventListener("hashchange", () => {
  followAddress();
  heading.focus();
});
addEventListener("keydown", (event) => {
  if (event.target instanceof Element && event.target.matches("input, textarea")) return;
  if (event.key === "Escape" && view.topic) location.hash = "";
  if (event.key === "/") {
    event.preventDefault();
    filter.focus();
  }
});

await followAddress();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!paused && !document.hidden && signIn.hidden) await refresh();
}
