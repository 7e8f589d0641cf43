import { firstBelow, SCROLLERS } from "./scroll.js";

/**
 * Strings become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} classes @param {...(Node | string | null | false | undefined)} children
 */
export function el(tag, classes = "", ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
export function svgNode(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {string} label @param {string} hint @param {() => void} action */
export function button(label, hint, action, classes = "") {
  const node = el("button", classes, label);
  node.type = "button";
  node.title = hint;
  node.addEventListener("click", action);
  return node;
}

/** @param {string} placeholder @param {(text: string) => void} changed */
export function searchBox(placeholder, changed) {
  const node = el("input");
  node.type = "search";
  node.placeholder = node.ariaLabel = placeholder;
  node.spellcheck = false;
  node.addEventListener("input", () => changed(node.value.trim()));
  return node;
}

/** @param {...(Node | string | false)} children */
export function notice(...children) {
  return el("div", "ml-notice", ...children);
}

/** @type {Element | null} */
let clickedCode = null;

/** What a click sets off may scroll any list but the one that was clicked. @param {Element | null} clicked Null lets go. */
export function holdStill(clicked) {
  clickedCode = clicked?.closest("[data-position], [data-register], [data-ir]")?.closest(".ml-scroll") ?? null;
}

/**
 * Scroll only `scroller`. scrollIntoView would move the whole notebook too.
 * @param {HTMLElement} scroller @param {Element} node
 */
export function scrollWithin(scroller, node) {
  if (scroller === clickedCode) return;
  const outer = scroller.getBoundingClientRect();
  const inner = node.getBoundingClientRect();
  if (inner.top < outer.top + 24 || inner.bottom > outer.bottom - 8) {
    scroller.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

/** @param {Element | undefined} node */
export function flash(node) {
  node?.animate([{ outline: "2px solid var(--accent)" }, { outline: "2px solid transparent" }], 900);
}

/** The indexes of the items that pass a test. @template T @param {T[]} items @param {(item: T, index: number) => unknown} test */
export function indexesWhere(items, test) {
  return items.flatMap((item, index) => (test(item, index) ? [index] : []));
}

const ROW = 18;

/** A long list whose rows are built only as they come near the screen. */
export class LazyList {
  /** @param {(built: HTMLElement) => void} decorate @param {number} chunkSize How many rows are built together. */
  constructor(decorate = () => {}, chunkSize = 10) {
    this.chunkSize = chunkSize;
    this.element = el("div", "ml-scroll ml-code");
    this.decorate = decorate;
    /** @type {HTMLElement[]} */
    this.chunks = [];
    /** @type {Map<Element, () => void>} */
    this.unbuilt = new Map();
    this.observer = new IntersectionObserver(
      (entries) => {
        for (const entry of entries) if (entry.isIntersecting) this.unbuilt.get(entry.target)?.();
      },
      { root: this.element, rootMargin: "400px" },
    );
    this.height = 0;
    new ResizeObserver(([entry]) => {
      this.height = entry.contentRect.height;
    }).observe(this.element);
    SCROLLERS.set(this.element, this);
  }

  /** The first row on screen, how far the list is scrolled sideways, and how much of that row is cut off. */
  get scrolled() {
    const { top } = this.element.getBoundingClientRect();
    const at = firstBelow(this.chunks, top);
    const rows = this.chunks[at]?.children ?? [];
    const n = firstBelow(rows, top);
    return [at * this.chunkSize + n, this.element.scrollLeft, top - (rows[n]?.getBoundingClientRect().top ?? top)];
  }

  set scrolled([index, left, cut = 0]) {
    const top = this.reveal(index)?.getBoundingClientRect().top;
    if (top === undefined) return;
    this.element.scrollTo(left, this.element.scrollTop + top + cut - this.element.getBoundingClientRect().top);
  }

  /** @param {number} count @param {(index: number) => Node} row */
  fill(count, row, top = this.element.scrollTop) {
    this.observer.disconnect();
    this.unbuilt.clear();
    this.chunks = [];
    for (let start = 0; start < count; start += this.chunkSize) {
      const end = Math.min(count, start + this.chunkSize);
      const chunk = el("div");
      chunk.style.height = `${(end - start) * ROW}px`;
      this.unbuilt.set(chunk, () => {
        this.unbuilt.delete(chunk);
        for (let index = start; index < end; index++) chunk.append(row(index));
        chunk.style.height = "";
        this.decorate(chunk);
      });
      this.chunks.push(chunk);
      this.observer.observe(chunk);
    }
    // Only what the first frame shows. The observer builds the rest after that frame is painted.
    const visible = Math.ceil((this.height || innerHeight) / ROW / this.chunkSize);
    for (const chunk of this.chunks.slice(0, visible)) this.unbuilt.get(chunk)?.();
    this.element.replaceChildren(...this.chunks);
    this.element.scrollTop = top;
  }

  /** @param {number} index */
  reveal(index) {
    const at = Math.floor(index / this.chunkSize);
    for (const chunk of this.chunks.slice(Math.max(0, at - 2), at + 3)) this.unbuilt.get(chunk)?.();
    const row = this.chunks[at]?.children[index % this.chunkSize];
    if (row) scrollWithin(this.element, row);
    return row;
  }

  /** @param {number[]} places Rows. @returns {Stops} */
  stopsAt(places) {
    return { places, current: -1, visit: (place) => flash(this.reveal(place)) };
  }
}
