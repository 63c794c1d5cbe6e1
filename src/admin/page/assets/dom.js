// Elements are built from nodes and text, never from markup, so a name stays text whatever it holds.

/**
 * @typedef {Node | string | null | false} Child
 * @typedef {Record<string, string | boolean>} Attributes
 */

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {string} tag with any classes, as in `td.number`
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag.split(".")[0]), tag, attributes, children);
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => Element} */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag.split(".")[0]);
  return fill(element, tag, attributes, children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, tag, attributes, children) {
  element.classList.add(...tag.split(".").slice(1));
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, `${value}`);
  }
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * Gives `parent` these children by changing only what differs, so that focus, a selection and an open
 * `details` outlive a refresh. Children are matched by `data-key`, or else by position.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function update(parent, children) {
  const focused = document.activeElement;
  const old = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const wanted = children.map((node, index) => patched(old.get(keyOf(node, index)), node));
  for (const node of old.values()) if (!wanted.includes(node)) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/** @type {(node: Node, index: number) => string | number} */
function keyOf(node, index) {
  return (node instanceof Element ? node.getAttribute("data-key") : null) ?? index;
}

/** @type {(old: Node | undefined, fresh: Node) => Node} */
function patched(old, fresh) {
  if (old?.isEqualNode(fresh)) return old;
  if (!(old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName)) return fresh;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  update(old, [...fresh.childNodes]);
  return old;
}

/**
 * Returns a function that starts a request and hands on its outcome, unless a later request has started.
 * @template T
 * @param {(answer: T) => void} onAnswer
 * @param {(error: Error) => void} onError
 * @returns {(request: Promise<T>) => Promise<void>}
 */
export function latestOnly(onAnswer, onError) {
  let started = 0;
  return (request) => {
    const turn = ++started;
    return request.then(
      (answer) => void (turn === started && onAnswer(answer)),
      (error) => void (turn === started && onError(error)),
    );
  };
}
