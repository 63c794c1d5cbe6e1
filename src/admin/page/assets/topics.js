// The table of topics.

import { spark } from "./charts.js";
import { byId, html, update } from "./dom.js";
import { rate } from "./format.js";
import { modeBadge, quiet, showTable, topicLink } from "./parts.js";

/** @import { Paged, TopicRow } from "./api.js" */

/** @type {(topics: Paged<TopicRow>, filtered: boolean, chosen: string | null) => void} */
export function showTopics(topics, filtered, chosen) {
  const whyEmpty = filtered
    ? "No topic matches the filter."
    : "No topics yet. Point a producer at this proxy, and its topic appears here.";
  showTable("topics", topics, (topic) => row(topic, topic.name === chosen), whyEmpty);
  const named = topics.rows.filter(({ mode }) => mode !== null);
  update(
    byId("topic-names", HTMLElement),
    named.map(({ name }) => html("option", { value: name })),
  );
}

/** @type {(topic: TopicRow, chosen: boolean) => Element} */
function row({ name, mode, schema, contract, traffic }, chosen) {
  const { link, namespace } = topicLink(name);
  const title = mode === null ? [name, quiet("past limits.topic_series")] : [link, quiet(namespace)];
  const checks = [schema, contract && `contract ${contract}`].filter(Boolean);
  const [, , , unchecked] = traffic.rates;
  return html(
    "tr",
    { "data-key": name, "aria-current": chosen },
    html("td", {}, ...title),
    html("td", {}, mode && modeBadge(mode)),
    html(
      "td",
      {},
      checks[0] ?? (mode && "none"),
      quiet(checks[1], unchecked > 0 && `${rate(unchecked)}/s unchecked`),
    ),
    html("td.number", {}, spark(traffic, "valid")),
    html("td.number", {}, spark(traffic, "invalid")),
  );
}
