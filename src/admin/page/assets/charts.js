// Rates over time. Each result has a chart and a scale of its own, or a few invalid messages would not show.

import { byId, html, svg, update } from "./dom.js";
import { count, rate } from "./format.js";

/** @import { Overview, Traffic } from "./api.js" */

/** In the order of the API's counts. */
const RESULTS = [
  { name: "valid", title: "Valid", meaning: "Passed every check" },
  { name: "invalid", title: "Invalid", meaning: "Failed a check, whatever the mode then did" },
  { name: "collateral", title: "Collateral", meaning: "Refused along with an invalid message" },
  { name: "unchecked", title: "Unchecked", meaning: "Let through with nothing to check them against" },
];
/** A young proxy's charts fill their width from this many steps on. */
const FEWEST_STEPS = 15;
const STEPS_IN_A_SPARK_POINT = 3;

const charts = byId("charts", HTMLElement);
const span = byId("window", HTMLElement);

/** @type {Overview | null} */
let shown = null;
/** Where the pointer is, from 0 at a chart's left edge to 1 at its right. @type {number | null} */
let pointer = null;

charts.addEventListener("pointermove", ({ target, clientX }) => {
  const box = target instanceof Element && target.closest(".tile")?.getBoundingClientRect();
  pointer = box ? (clientX - box.left) / box.width : null;
  if (shown) showCharts(shown);
});
charts.addEventListener("pointerleave", () => {
  pointer = null;
  if (shown) showCharts(shown);
});

/** @param {Overview} overview */
export function showCharts(overview) {
  shown = overview;
  const { traffic, step_seconds } = overview;
  const steps = Math.max(traffic.series.length, FEWEST_STEPS);
  const seconds = steps * step_seconds;
  const length = seconds < 120 ? `${seconds} seconds` : `${Math.round(seconds / 60)} minutes`;
  span.textContent = `Messages a second at this proxy, over the last ${length}`;
  const stepsBack = pointer === null ? null : Math.round((1 - pointer) * (steps - 1));
  update(
    charts,
    RESULTS.map((_, result) => tile(traffic, result, step_seconds, stepsBack)),
  );
}

/** @type {(traffic: Traffic, result: number, stepSeconds: number, stepsBack: number | null) => Element} */
function tile({ totals, rates, series }, result, stepSeconds, stepsBack) {
  const { name, title, meaning } = RESULTS[result];
  const values = series.map((step) => step[result] / stepSeconds);
  const pointedAt = stepsBack === null ? undefined : values.at(-1 - stepsBack);
  const reading =
    stepsBack === null || pointedAt === undefined
      ? `peak ${rate(Math.max(0, ...values))}/s`
      : `${rate(pointedAt)}/s, ${stepsBack * stepSeconds} s ago`;
  return html(
    `article.card.tile.${name}`,
    {},
    html(
      "div",
      {},
      html("h2", { title: meaning }, title),
      html("span.quiet", {}, `${count(totals[result])} in all`),
    ),
    html(
      "div",
      {},
      html("span.rate", {}, rate(rates[result]), html("span.quiet", {}, " /s")),
      html("span.quiet", {}, reading),
    ),
    plot(values, pointedAt === undefined ? null : stepsBack),
  );
}

/**
 * A rate, with a small chart of it if there has been any such message.
 * @type {(traffic: Traffic, name: "valid" | "invalid") => Element}
 */
export function spark({ rates, series }, name) {
  const result = RESULTS.findIndex((known) => known.name === name);
  const values = series.map((_, end) => {
    const near = series.slice(Math.max(0, end + 1 - STEPS_IN_A_SPARK_POINT), end + 1);
    return near.reduce((sum, step) => sum + step[result], 0) / near.length;
  });
  const tone = values.some(Boolean) ? name : "unchecked";
  return html(`div.spark.${tone}`, {}, rate(rates[result]), plot(values, null));
}

/**
 * An area from zero, with the latest value at the right edge. The figures beside it speak for it.
 * @type {(values: number[], markedStepsBack: number | null) => Element}
 */
function plot(values, markedStepsBack) {
  const width = Math.max(values.length, FEWEST_STEPS) - 1;
  const left = width + 1 - values.length;
  const top = Math.max(0, ...values) || 1;
  const points = values
    .map((value, step) => `${left + step},${(98 - (92 * value) / top).toFixed(1)}`)
    .join(" ");
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon.area", { points: `${left},100 ${points} ${width},100` }),
    svg("polyline.line", { points }),
    markedStepsBack !== null && svg("path.line", { d: `M${width - markedStepsBack},0v100` }),
  );
}
