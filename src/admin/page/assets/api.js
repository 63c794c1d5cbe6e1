// The proxy's `/api`, and the shapes of its answers.

/**
 * @typedef {"enforce" | "audit" | "divert" | "off"} Mode
 * @typedef {[valid: number, invalid: number, collateral: number, unchecked: number]} ByResult
 * @typedef {{ totals: ByResult, rates: ByResult, series: ByResult[] }} Traffic
 * @typedef {{ reason: string, path: string, message: string }} Violation
 * @typedef {{ producer: string, client: string, address: string, count: number }} Sender
 * @typedef {Violation & { topic: string, schema: string, mode: Mode, field: string, count: number,
 *   seconds_ago: number, sender_count: number, senders: Sender[] }} Cause
 * @typedef {{ name: string, mode: Mode | null, schema: string | null, contract: string | null,
 *   traffic: Traffic }} TopicRow
 * @typedef {{ version: string, draining: boolean, max_payload_bytes: number, step_seconds: number,
 *   traffic: Traffic, causes: Paged<Cause>, topics: Paged<TopicRow> }} Overview
 * @typedef {{ number: number, type: string, id: number | null, text: string, fault: string | null }} Version
 * @typedef {{ name: string, exists: boolean, text: string | null }} Contract
 * @typedef {{ name: string, mode: Mode, strict: boolean, quarantine: string | null, rules: string[],
 *   contract: Contract | null, versions: Version[], versions_fault: string | null }} Topic
 * @typedef {{ topic: string, mode: Mode, schema: string | null, contract: string | null, bytes: number,
 *   result: "valid" | "invalid" | "unchecked", violation: Violation | null }} Verdict
 * @typedef {Record<string, string | number | null>} Query
 */

/**
 * @template Row
 * @typedef {{ total: number, page: number, page_size: number, rows: Row[] }} Paged
 */

const TOKEN = "schemagate.token";
const PATIENCE_MS = 30_000;

export class Unauthorized extends Error {}

/**
 * Keeps the token until the tab is closed.
 * @param {string} token
 */
export function useToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @type {(view: Query) => Promise<Overview>} */
export const getOverview = (view) => call("overview", view);

/** @type {(topic: string) => Promise<Topic>} */
export const getTopic = (topic) => call("topic", { topic });

/** @type {(target: Query, payload: Blob) => Promise<Verdict>} */
export const tryPayload = (target, payload) => call("try", target, payload);

/**
 * @param {string} name
 * @param {Query} query
 * @param {Blob} [body]
 */
async function call(name, query, body) {
  const given = Object.entries(query).flatMap(([key, value]) => (value === null ? [] : [[key, `${value}`]]));
  const headers = new Headers(body && { "Content-Type": "application/octet-stream" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const request = { method: body ? "POST" : "GET", headers, body, signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(`api/${name}?${new URLSearchParams(given)}`, request).catch(() => {
    throw new Error("the proxy does not answer");
  });
  if (reply.ok) return reply.json();
  const { message = `the proxy answered with status ${reply.status}` } = await reply.json().catch(() => ({}));
  throw reply.status === 401 ? new Unauthorized(message) : new Error(message);
}
