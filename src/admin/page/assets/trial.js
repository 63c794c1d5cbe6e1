// The box that tries a payload against a topic.

import { tryPayload } from "./api.js";
import { byId, html, latestOnly } from "./dom.js";
import { counted } from "./format.js";
import { FATES, explanation, note, quiet } from "./parts.js";
import { showSchema } from "./schema.js";

/** @import { Verdict } from "./api.js" */

const EXAMPLES = {
  text: '{"id": "A-17", "amount": 12.5}',
  hex: "08 41 2d 31 37",
  base64: "CEEtMTc=",
  file: "",
};

const form = byId("trial", HTMLFormElement);
const topic = byId("trial-topic", HTMLInputElement);
const version = byId("trial-version", HTMLInputElement);
const text = byId("trial-text", HTMLTextAreaElement);
const file = byId("trial-file", HTMLInputElement);
const output = byId("verdict", HTMLOutputElement);

let maxBytes = Infinity;
const show = latestOnly(
  /** @param {Verdict | null} verdict */
  (verdict) => output.replaceChildren(...(verdict ? [described(verdict)] : [])),
  (error) => output.replaceChildren(note("collateral", "Not checked", html("p", {}, error.message))),
);
/** A verdict stands only beside the input that it is about. */
const clearVerdict = () => show(Promise.resolve(null));

text.placeholder = EXAMPLES.text;
form.addEventListener("input", () => {
  clearVerdict();
  text.placeholder = EXAMPLES[encoding()];
  text.hidden = encoding() === "file";
  file.hidden = !text.hidden;
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  output.replaceChildren(quiet("Checking…"));
  show(check());
});
topic.addEventListener("change", () => showSchema(topic.value.trim() || null));
text.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
});

/** @param {string | null} name */
export function aimTrialAt(name) {
  topic.value = name ?? "";
  version.value = "";
  clearVerdict();
}

/** @param {number} bytes */
export function limitTrialTo(bytes) {
  maxBytes = bytes;
}

function encoding() {
  return /** @type {keyof EXAMPLES} */ (new FormData(form).get("encoding"));
}

async function check() {
  const body = payload();
  // The proxy would say so too, but a browser reports an answer in mid-upload as a lost connection.
  if (body.size > maxBytes) throw new Error(`a payload may have at most ${counted(maxBytes, "byte")}`);
  return tryPayload(
    { topic: topic.value.trim(), version: version.value ? version.valueAsNumber : null },
    body,
  );
}

/** @returns {Blob} */
function payload() {
  switch (encoding()) {
    case "text":
      return new Blob([text.value]);
    case "hex":
      return new Blob([fromHex(text.value)]);
    case "base64":
      return new Blob([fromBase64(text.value)]);
    case "file":
      if (!file.files?.length) throw new Error("choose a file");
      return file.files[0];
  }
}

/** @param {string} written */
function fromHex(written) {
  const digits = written.replace(/\b0x|\\x|[\s:,]/gi, "");
  if (/[^\da-f]/i.test(digits)) throw new Error("hex has only the digits 0 to 9 and a to f");
  if (digits.length % 2) throw new Error("hex has two digits for each byte, and one is left over");
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** @param {string} written in the standard alphabet or the URL-safe one */
function fromBase64(written) {
  try {
    return Uint8Array.from(atob(written.replaceAll("-", "+").replaceAll("_", "/")), (byte) =>
      byte.charCodeAt(0),
    );
  } catch {
    throw new Error("the text is not base64");
  }
}

/** @param {Verdict} verdict */
function described({ result, violation, mode, schema, contract, bytes }) {
  const against = quiet(counted(bytes, "byte"), schema, contract && `contract ${contract}`, `mode ${mode}`);
  if (violation)
    return note("invalid", `Invalid: it would be ${FATES[mode]}`, ...explanation(violation), against);
  if (result === "valid") return note("valid", "Valid", against);
  return note(
    "unchecked",
    "Unchecked: it would be stored",
    html("p", {}, "There is nothing to check it against."),
    against,
  );
}
