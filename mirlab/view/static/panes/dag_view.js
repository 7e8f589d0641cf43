import { button, el, flash, svgNode } from "../dom.js";
import { DagGraph, shownNodes, sourceOf } from "../model/dag_graph.js";
import { changedNames } from "../model/parts.js";
import { mentions } from "../model/search.js";
import { Viewport } from "./viewport.js";

/** Of a block that has more nodes than the first number over all its steps, the second number are drawn. */
const [WHOLE_DAG, NEAREST_NODES] = [64, 36];
/** A graph is fitted to the view down to the first scale, and otherwise shown at the second. */
const [SMALLEST_FIT, READABLE_DAG] = [0.7, 0.9];
/** @type {Record<string, string>} */
const NODE_SIGNS = { added: "+", replaced: "→", modified: "~", removed: "−", unselected: "✕" };

/** An edge from a node's lane into the top of a box. @param {{box: number[], lane: number[][]}} from @param {number} x @param {number} y */
function edgePath({ box: [left, top, width, height], lane }, x, y) {
  const [startX, startY] = [left + width / 2, top + height];
  const points = [[startX, startY + 6], ...lane.filter(([, at]) => at < y), [x, y - 6]];
  const curves = points.map(([atX, atY], n) => {
    const next = points[n + 1];
    return `Q${atX},${atY} ${next ? [(atX + next[0]) / 2, (atY + next[1]) / 2] : [x, y]}`;
  });
  return `M${startX},${startY}${curves.join("")}`;
}

/** A block's DAG at the stage or the rewrite on screen. Operands are above their users. */
export class DagView {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.view = new Viewport(() => this.drawOverview());
    this.status = el("span", "ml-status");
    this.all = button("All", "Draw every node, not only the nearest (a)", () => this.key("a"), "ml-toggle");
    const tools = el("div", "ml-zoom", ...this.view.buttons(), this.all, this.status);
    this.element = el("div", "ml-cfg ml-dag", this.view.element, tools);
    /** @type {DagGraph | null} */
    this.graph = null;
    /** @type {ReturnType<DagGraph["layOut"]> | null} */
    this.layout = null;
    /** @type {Map<string, ShownNode>} */
    this.shown = new Map();
    /** @type {Map<string, HTMLElement>} */
    this.boxes = new Map();
    /** The node whose neighbourhood is drawn. */
    this.centre = "";
    /** The `wholeDag` switch when the layout was made. */
    this.showsAll = false;
  }

  /** The nodes that n and p go through: the search's hits, else the changes. */
  get stops() {
    const { state } = this;
    const isStop = (/** @type {ShownNode} */ { node, change }) =>
      state.search ? mentions(state, node[4]) : change in NODE_SIGNS;
    return [...this.shown].flatMap(([name, each]) => (isStop(each) ? [name] : []));
  }

  /** The nodes worth looking at, the most wanted first. */
  wanted() {
    const { parts } = this.state;
    const { block, stage, rewrite } = parts.here ?? {};
    if (block && stage && rewrite) return changedNames(block, stage, rewrite);
    const related = [...parts.related()].filter((name) => this.shown.has(name));
    const failed = [...this.shown].flatMap(([name, { change }]) => (change === "unselected" ? [name] : []));
    return [related, failed, this.stops].find((names) => names.length) ?? [];
  }

  /** The layout and the view hold still if they already show what is wanted. @param {string} [target] One that must show, with its neighbours. */
  draw(target) {
    const { block, stage, rewrite } = this.state.parts.here ?? {};
    if (!block || !stage) return;
    if (this.graph?.block !== block) Object.assign(this, { graph: new DagGraph(block), layout: null });
    const showsAll = this.state.shows.wholeDag;
    if (showsAll !== this.showsAll) Object.assign(this, { showsAll, layout: null });
    const graph = /** @type {DagGraph} */ (this.graph);
    this.shown = shownNodes(block, stage, rewrite);
    const wanted = target ? [target] : this.wanted();
    const isWhole = this.showsAll || graph.nodes.size <= WHOLE_DAG;
    const isPlaced = (/** @type {string} */ name) => Boolean(this.layout?.places.has(name));
    const isEnough = target
      ? target === this.centre || (isPlaced(target) && !this.hiddenNeighbours(target))
      : rewrite
        ? wanted.slice(0, NEAREST_NODES).every(isPlaced)
        : (wanted.length ? wanted : [...this.shown.keys()]).some(isPlaced);
    const isNew = !this.layout || (!isWhole && !isEnough);
    if (isNew) {
      const seeds = !wanted.length ? [...this.shown.keys()].slice(-1) : rewrite ? wanted : wanted.slice(0, 8);
      this.centre = seeds[0];
      this.layout = graph.layOut(isWhole ? new Set(graph.nodes.keys()) : graph.around(seeds, NEAREST_NODES));
      this.view.size = this.layout;
      const { fittingScale } = this.view;
      this.view.scale = fittingScale >= SMALLEST_FIT ? fittingScale : READABLE_DAG;
    }
    this.fill();
    this.all.hidden = graph.nodes.size <= WHOLE_DAG;
    this.all.ariaPressed = String(this.showsAll);
    this.status.textContent = isWhole ? "" : `${this.boxes.size} of ${this.shown.size} nodes`;
    this.status.title = `Those nearest to ${this.centre}. Click a node to see its neighbours.`;
    const spots = (wanted.length ? wanted : [...this.boxes.keys()]).flatMap((name) => this.spot(name));
    const isInView =
      rewrite || target ? spots.every((each) => this.isOnScreen(each)) : spots.some((each) => this.isOnScreen(each));
    if (spots.length && (isNew || !isInView)) this.view.centre(...this.middleOf(spots));
    else this.view.apply();
  }

  /** @param {string} name @returns {number[][]} */
  spot(name) {
    const [x, y, width, height] = this.layout?.places.get(name)?.box ?? [];
    return this.boxes.has(name) ? [[x + width / 2, y + height / 2]] : [];
  }

  /** @param {number[]} spot */
  isOnScreen([x, y]) {
    const [left, top, width, height] = this.view.window;
    return x > left + 60 && x < left + width - 60 && y > top + 10 && y < top + height - 44;
  }

  /** Their middle, as far as the first stays in view. @param {number[][]} spots @returns {[number, number]} */
  middleOf(spots) {
    const [, , width, height] = this.view.window;
    const along = (/** @type {number} */ axis, /** @type {number} */ reach) => {
      const all = spots.map((spot) => spot[axis]);
      return Math.max(all[0] - reach, Math.min(all[0] + reach, (Math.min(...all) + Math.max(...all)) / 2));
    };
    return [along(0, Math.max(0, width / 2 - 120)), along(1, Math.max(0, height / 2 - 60))];
  }

  /** How many of a node's operands and users the layout leaves out. @param {string} name */
  hiddenNeighbours(name) {
    const { operands = [], users = [] } = this.graph?.nodes.get(name) ?? {};
    return [...operands, ...users].filter((each) => this.shown.has(each) && !this.layout?.places.has(each)).length;
  }

  fill() {
    const { layout, shown, state } = this;
    if (!layout) return;
    const edges = svgNode("svg", { width: layout.width, height: layout.height });
    const related = state.parts.related();
    this.boxes.clear();
    for (const [name, each] of shown) {
      const [left, top, width] = layout.places.get(name)?.box ?? [];
      if (left === undefined) continue;
      const box = this.box(each, related.has(name));
      box.style.cssText = `left:${left}px;top:${top}px;width:${width}px`;
      this.boxes.set(name, box);
      const inputs = each.node[3].filter(([, kind]) => kind);
      inputs.forEach(([words, kind], n) => {
        const [source, from] = [shown.get(sourceOf(words)), layout.places.get(sourceOf(words))];
        if (!source || !from || !this.graph?.nodes.get(name)?.operands.has(source.node[0])) return;
        const isFaint = ["context", "removed"].includes(each.change);
        const isChosen = [name, source.node[0]].includes(state.parts.focus ?? "");
        const classes = `ml-wire ml-${kind}${isFaint ? " ml-faint" : ""}${isChosen ? " ml-chosen" : ""}`;
        const d = edgePath(
          from,
          left + width / 2 + (n - (inputs.length - 1) / 2) * Math.min(28, width / inputs.length),
          top,
        );
        edges.append(svgNode("path", { class: classes, d }));
      });
    }
    this.view.world.replaceChildren(edges, el("div", "ml-code", ...this.boxes.values()));
  }

  /** @param {ShownNode} shown @param {boolean} isRelated */
  box({ node: [name, types, opcode, operands, text], change, note }, isRelated) {
    const { state } = this;
    const words = operands.flatMap(([words, kind], n) => [
      n ? ", " : "",
      el("span", kind ? `ml-${kind}` : "tn", words),
    ]);
    const title = el("span", mentions(state, text) ? "to ml-hit" : "to", opcode);
    const sign = el("i", "", NODE_SIGNS[change]);
    const heading = el("div", "", sign, `${name} `, title, " ", el("span", "tc", types));
    const box = el("div", `ml-node ml-${change || "same"}`, heading, words.length > 0 && el("div", "", ...words));
    const hidden = this.hiddenNeighbours(name);
    box.title = [text, note, hidden && `${hidden} more next to it: click to see them`].filter(Boolean).join("\n");
    box.dataset.node = name;
    if (hidden) box.dataset.more = `+${hidden}`;
    box.classList.toggle("ml-related", isRelated);
    box.classList.toggle("ml-inferred", isRelated && state.parts.origin(name)?.[1] === "inferred");
    box.classList.toggle("ml-chosen", name === state.parts.focus);
    return box;
  }

  drawOverview() {
    const places = [...this.boxes.keys()].map((name) => this.layout?.places.get(name)?.box ?? []);
    const changes = [...this.boxes.keys()].map((name) => (this.shown.get(name)?.change ?? "") in NODE_SIGNS);
    this.view.drawOverview(places.map((box, n) => [box, changes[n]]));
  }

  /** @param {string} name */
  visit(name) {
    this.draw(name);
    flash(this.boxes.get(name));
  }

  /** @param {string} key */
  key(key) {
    if (key !== "a") return this.view.key(key);
    this.state.toggle("wholeDag");
    return true;
  }
}
