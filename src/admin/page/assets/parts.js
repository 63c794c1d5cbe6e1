// What several sections show alike.

import { byId, html, update } from "./dom.js";
import { count } from "./format.js";

/** @import { Mode, Paged, Violation } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** What each mode does with an invalid message. */
export const FATES = { enforce: "refused", audit: "stored", divert: "diverted", off: "stored" };

/** @param {Mode} mode */
export function modeBadge(mode) {
  return html(`span.badge.${mode}`, {}, mode);
}

/** @param {Child[]} parts those that are there are joined by dots */
export function quiet(...parts) {
  const isolated = parts.filter(Boolean).flatMap((part) => [" · ", html("bdi", {}, part)]);
  return html("div.quiet", {}, ...isolated.slice(1));
}

/** @type {(tone: string, title: string, ...children: Child[]) => HTMLElement} */
export function note(tone, title, ...children) {
  return html(`div.note.${tone}`, {}, html("strong", {}, title), ...children);
}

/**
 * A link to a topic, under the last part of its name, and the rest of that name.
 * @param {string} name
 */
export function topicLink(name) {
  const [, namespace = "", own = name] = name.match(/^(?:persistent:\/\/)?(.*)\/(.+)$/s) ?? [];
  const href = `#${new URLSearchParams({ topic: name })}`;
  return { link: html("a", { href, title: name }, html("bdi", {}, own)), namespace };
}

/** @param {Violation} violation */
export function explanation({ reason, path, message }) {
  return [
    html("div", {}, html("span.badge.invalid", {}, reason), " ", path && html("code.path", {}, path)),
    html("div", {}, message),
  ];
}

/**
 * Fills a table's body and its pager, or says in their place why there is nothing.
 * @template Row
 * @param {string} id of the body, from which those of the other parts are made
 * @param {Paged<Row>} paged
 * @param {(row: Row) => Element} render
 * @param {string} whyEmpty
 */
export function showTable(id, paged, render, whyEmpty) {
  const [body, table, pager, empty] = [id, `${id}-table`, `${id}-pager`, `no-${id}`].map((id) =>
    byId(id, HTMLElement),
  );
  update(body, paged.rows.map(render));
  update(pager, pagerParts(paged));
  table.hidden = paged.total === 0;
  empty.hidden = paged.total > 0;
  empty.textContent = whyEmpty;
}

/** @param {Paged<unknown>} paged */
function pagerParts({ total, page, page_size, rows }) {
  if (total <= page_size) return [];
  const first = page * page_size;
  /** @type {(label: string, sign: string, to: number) => Element} */
  const turn = (label, sign, to) => {
    // Not `disabled`, which would drop the keyboard's focus on reaching the last page.
    const atEnd = to < 0 || to * page_size >= total;
    return html(
      "button",
      { "aria-label": label, "aria-disabled": atEnd, value: `${atEnd ? page : to}` },
      sign,
    );
  };
  return [
    html("span.quiet", {}, `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}`),
    turn("Previous page", "‹", page - 1),
    turn("Next page", "›", page + 1),
  ];
}
