// Finds and builds elements. Text goes in as text nodes, never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typedById(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`The page lacks #${id}`);
  return found;
}

/** @param {string} id */
export function byId(id) {
  return typedById(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {...(Node | string)} children
 */
export function element(tag, ...children) {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

/**
 * @template {HTMLElement} T
 * @param {T} target
 * @param {string} className
 */
export function classed(target, className) {
  target.className = className;
  return target;
}

/**
 * Fills an element with a text, or hides it if there is none.
 * @param {string} id
 * @param {string | null | undefined} text
 */
export function showText(id, text) {
  byId(id).hidden = !text;
  byId(id).textContent = text ?? "";
}

/**
 * @param {() => void} onClick
 * @param {...(Node | string)} children
 */
export function button(onClick, ...children) {
  const created = element("button", ...children);
  created.addEventListener("click", onClick);
  return created;
}

/**
 * A bar whose length is a share of its parent's.
 * @param {number} fraction
 * @param {string} [className]
 */
export function bar(fraction, className = "") {
  const created = classed(element("div"), className);
  created.style.width = `${fraction * 100}%`;
  return created;
}

/**
 * The style sheet's variable for the colour of a kind of allocation, or of free memory.
 * @param {number | null} kind
 */
export function colourVariable(kind) {
  return kind === null ? "--free" : `--kind-${kind}`;
}

/**
 * @param {HTMLElement} target
 * @param {number | null} kind
 */
export function tinted(target, kind) {
  target.style.background = `var(${colourVariable(kind)})`;
  return target;
}
