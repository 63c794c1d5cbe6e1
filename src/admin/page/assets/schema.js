// What one topic's messages are checked against: its rules, its schema's versions and its contract.

import { getTopic } from "./api.js";
import { byId, html, latestOnly } from "./dom.js";
import { definition } from "./format.js";
import { modeBadge, note, quiet } from "./parts.js";

/** @import { Contract, Topic, Version } from "./api.js" */
/** @import { Child } from "./dom.js" */

const panel = byId("schema", HTMLElement);
const load = latestOnly(
  /** @param {Topic | null} topic */
  (topic) =>
    panel.replaceChildren(...(topic ? sections(topic) : [quiet("Choose a topic to see its schema.")])),
  (error) => panel.replaceChildren(note("invalid", "Cannot be shown", html("p", {}, error.message))),
);

/** @param {string | null} name */
export function showSchema(name) {
  panel.replaceChildren(quiet("Asking the registry…"));
  load(name === null ? Promise.resolve(null) : getTopic(name));
}

/** @param {Topic} topic */
function sections(topic) {
  return [settings(topic), ...versions(topic), ...(topic.contract ? contract(topic.contract) : [])];
}

/** @param {Topic} topic */
function settings({ name, mode, strict, quarantine, rules }) {
  /** @type {(term: string, ...values: Child[]) => Element[]} */
  const entry = (term, ...values) => (values[0] ? [html("dt", {}, term), html("dd", {}, ...values)] : []);
  return html(
    "dl",
    {},
    ...entry("Topic", name),
    ...entry("Mode", modeBadge(mode), strict && " strict"),
    ...entry("Quarantine", quarantine),
    ...entry("Rules", ...rules.map((rule) => html("div", {}, html("code", {}, rule)))),
  );
}

/** @param {Topic} topic */
function versions({ versions, versions_fault }) {
  if (versions_fault) return [note("invalid", "The registry gave no answer", html("p", {}, versions_fault))];
  if (versions.length === 0) return [quiet("The registry has no schema for this topic.")];
  const shown = html("div", {}, ...version(versions[0]));
  const choices = versions.map((listed, index) => {
    const choice = html("input", { type: "radio", name: "version", checked: index === 0 });
    choice.addEventListener("change", () => shown.replaceChildren(...version(listed)));
    return html("label", {}, choice, index === 0 ? `${listed.number} (latest)` : `${listed.number}`);
  });
  return [
    html("h3", {}, "Versions"),
    html("fieldset.choices", { "aria-label": "Versions" }, ...choices),
    shown,
  ];
}

/** @param {Version} version */
function version({ number, type, id, text, fault }) {
  const label = `${type.toUpperCase()} version ${number}`;
  const faults = fault ? [note("invalid", "It cannot be compiled", html("p", {}, fault))] : [];
  return [quiet(label, id !== null && `id ${id}`), ...faults, ...source(text, label)];
}

/** @param {Contract} contract */
function contract({ name, exists, text }) {
  const missing = note("invalid", "It does not exist", html("p", {}, "No message is valid until it does."));
  return [
    html("h3", {}, "Contract ", html("bdi", {}, name)),
    ...(exists ? source(text, "Contract") : [missing]),
  ];
}

/** @type {(text: string | null, label: string) => Element[]} */
function source(text, label) {
  return text ? [html("pre", { tabindex: "0", role: "group", "aria-label": label }, definition(text))] : [];
}
