// Numbers, times and definitions as people read them.

const LINE_LENGTH = 56;
const rates = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} perSecond */
export function rate(perSecond) {
  return rates.format(Number(perSecond.toFixed(2)));
}

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/** @type {(number: number, noun: string) => string} */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 5) return "just now";
  if (seconds < 60) return `${seconds} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 2 * 86400
    ? `${Math.floor(seconds / 3600)} h ago`
    : `${Math.floor(seconds / 86400)} days ago`;
}

/** A number as it was written, since a double cannot hold every long. */
class Written {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * Lays JSON out with whatever fits on one line left on one. Other text is returned as it is.
 * @param {string} text
 */
export function definition(text) {
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keepNumbers = (_, value, context) =>
    typeof value === "number" ? new Written(context?.source ?? `${value}`) : value;
  try {
    return layOut(JSON.parse(text, keepNumbers), "");
  } catch {
    return text;
  }
}

/** @type {(value: unknown, indent: string) => string} */
function layOut(value, indent) {
  if (value instanceof Written) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const [inner, isArray] = [`${indent}  `, Array.isArray(value)];
  const [open, close] = isArray ? "[]" : "{}";
  const parts = Object.entries(value).map(
    ([key, part]) => (isArray ? "" : `${JSON.stringify(key)}: `) + layOut(part, inner),
  );
  const line = open + parts.join(", ") + close;
  if (inner.length + line.length <= LINE_LENGTH && !line.includes("\n")) return line;
  return `${open}\n${parts.map((part) => inner + part).join(",\n")}\n${indent}${close}`;
}
