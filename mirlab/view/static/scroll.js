// How far the pane on screen is scrolled, as the text that the view keeps.

/**
 * Those that say where they are in rows or in a graph's own units, which hold at any size of window.
 * @type {WeakMap<Element, {scrolled: number[]}>}
 */
export const SCROLLERS = new WeakMap();

/** @param {Element} stage */
function scrollersIn(stage) {
  return [...stage.querySelectorAll(".ml-scroll, .ml-viewport")].filter((node) => node.clientHeight);
}

/** @param {Element} stage */
export function readScroll(stage) {
  const all = scrollersIn(stage).map((node) => SCROLLERS.get(node)?.scrolled ?? [node.scrollTop, node.scrollLeft]);
  return all.flat().some(Boolean) ? all.map((numbers) => numbers.map(Math.round).join("_")).join("*") : "";
}

/** @param {Element} stage @param {string} text */
export function writeScroll(stage, text) {
  const all = text.split("*").map((each) => each.split("_").map(Number));
  scrollersIn(stage).forEach((node, n) => {
    if (!all[n]?.every(Number.isFinite)) return;
    const scroller = SCROLLERS.get(node);
    if (scroller) scroller.scrolled = all[n];
    else node.scrollTo(all[n][1], all[n][0]);
  });
}

/** The index of the first node that shows below a height on screen. @param {Iterable<Element>} nodes @param {number} top */
export function firstBelow(nodes, top) {
  const index = [...nodes].findIndex((node) => node.getBoundingClientRect().bottom > top + 1);
  return Math.max(0, index);
}
