// Recent violations: why, where and from whom.

import { html } from "./dom.js";
import { ago, count, counted } from "./format.js";
import { FATES, explanation, quiet, showTable, topicLink } from "./parts.js";

/** @import { Cause, Paged, Sender } from "./api.js" */

/** @type {(causes: Paged<Cause>, filtered: boolean) => void} */
export function showCauses(causes, filtered) {
  showTable(
    "causes",
    causes,
    row,
    filtered ? "No violation matches the filter." : "No invalid message so far.",
  );
}

/** @param {Cause} cause */
function row(cause) {
  const { link, namespace } = topicLink(cause.topic);
  return html(
    "tr",
    { "data-key": JSON.stringify([cause.topic, cause.reason, cause.field]) },
    html("td", {}, ...explanation(cause)),
    html("td", {}, link, quiet(namespace, cause.schema)),
    html("td", {}, ...senders(cause)),
    html(
      "td.number",
      {},
      html("strong", {}, count(cause.count)),
      html("div.quiet", {}, `${FATES[cause.mode]} ${ago(cause.seconds_ago)}`),
    ),
  );
}

/** @param {Cause} cause */
function senders({ senders: [first, ...others], sender_count }) {
  if (others.length === 0) return sender(first);
  const unlisted = sender_count - 1 - others.length;
  const more = html(
    "details",
    {},
    html("summary", {}, counted(sender_count - 1, "more producer")),
    ...others.map((other) =>
      html("div.sender", {}, ...sender(other), quiet(counted(other.count, "message"))),
    ),
    unlisted > 0 && quiet(`and ${count(unlisted)} that the filter can find`),
  );
  return [...sender(first), more];
}

/** @param {Sender} sender */
function sender({ producer, client, address }) {
  return [html("bdi", {}, producer || "(no name)"), quiet(client, address)];
}
