import { instructionCell, isHit, paintSelection, problemAt, selectionTest } from "../code.js";
import { button, el, flash, indexesWhere, svgNode } from "../dom.js";
import { nearest } from "../model/state.js";
import { Viewport } from "./viewport.js";

const EDGES_IN_A_NODE = 12;
const READABLE = 0.8;
/** Below this scale no text can be read, and every block is drawn as a solid shape. */
const FAR = 0.3;
/** The heights of a box's head and of a line in it, as in explorer.css. */
const [BOX_HEAD, BOX_LINE] = [25, 17];
/** How much room a layout gives each block, as in shared_layouts.py. */
const BOX_SIZE = { plain: 0, withDetails: 1, folded: 2 };

/** @type {WeakMap<LayoutData, SVGElement>} */
const edgeLayers = new WeakMap();

/** @param {LayoutData} layout */
function edgeLayer(layout) {
  const known = edgeLayers.get(layout);
  if (known) return known;
  const layer = svgNode("svg", { width: layout.width, height: layout.height });
  edgeLayers.set(layout, layer);
  for (const isBack of [false, true]) {
    // A node for each edge is slow to lay out, and one for all is slow to paint.
    const edges = layout.edges.filter((edge) => edge[2] === isBack).sort((a, b) => a[4][1] - b[4][1]);
    for (let start = 0; start < edges.length; start += EDGES_IN_A_NODE) {
      const some = edges.slice(start, start + EDGES_IN_A_NODE);
      const group = svgNode("g", { class: isBack ? "ml-edge ml-back" : "ml-edge" });
      group.append(
        svgNode("path", { d: some.map((edge) => edge[5]).join("") }),
        svgNode("path", { class: "ml-tips", d: some.map(([, , , , [x, y]]) => `M${x},${y}l-4,-9h8z`).join("") }),
      );
      layer.append(group);
    }
  }
  return layer;
}

/** @implements {Pane} */
export class CfgPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.view = new Viewport(() => this.drawVisible());
    this.status = el("span", "ml-status");
    this.boxLayer = el("div", "ml-code");
    this.fold = button("Fold", "Fold blocks to their headers (c)", () => state.toggle("folded"), "ml-toggle");
    this.heat = button("Heat", "Colour blocks by their runs in each call (h)", () => state.toggle("heat"), "ml-toggle");
    const tools = el("div", "ml-zoom", ...this.view.buttons(), this.fold, this.heat, this.status);
    this.element = el("div", "ml-cfg", this.view.element, tools);
    /** @type {[string, number][]} For each block, how often it runs, and how hot that is from 0 to 1. */
    this.heats = [];
    /** @type {LayoutData | null} */
    this.layout = null;
    /** @type {Map<number, boolean>} The boxes drawn so far, and whether with their instructions. */
    this.drawn = new Map();
    /** @type {Map<number, HTMLElement>} The instructions drawn so far, by position. */
    this.cells = new Map();
    /** @type {number[]} For each box of the layout, the index of the block in it. */
    this.blockIn = [];
    /** @type {number[]} For each changed block, the position to show. */
    this.changes = [];
    /** @type {Stops} */
    this.stops = { places: [], current: -1, visit: (position) => this.visit(position) };
    /** @type {number | null} The block to open on, after a click on a folded one. */
    this.opening = null;
    this.turn = 0;
    this.preparing = 0;
  }

  get boxSize() {
    const { liveness, memory, debug, folded } = this.state.shows;
    return folded ? BOX_SIZE.folded : liveness || memory || debug ? BOX_SIZE.withDetails : BOX_SIZE.plain;
  }

  findChanges() {
    const { state } = this;
    const snapshot = state.snapshot();
    const { pipeline, step } = state;
    const before = state.snapshot("before");
    const { forward } = pipeline.links(step);
    /** @type {number[]} */
    const changes = [];
    const marks = state.isFirstMir ? null : pipeline.steps[step].marks;
    for (const [from, to, blockChanges] of marks?.blocks ?? []) {
      if (!marks?.boxChanges[to] && !blockChanges.includes("successors changed")) continue;
      // What was erased is not drawn, so its place is that of the instruction before it.
      const erased = from < 0 ? 0 : forward.subarray(before.starts[from], before.starts[from + 1]).indexOf(-1);
      changes[to] = snapshot.starts[to] + Math.max(0, Math.min(erased, snapshot.blocks[to].lines.length) - 1);
    }
    for (let position = snapshot.lines.length - 1; position >= 0; position--) {
      const isChanged = before.blocks.length && pipeline.change(step, "after", position, state.visible);
      if (isChanged || problemAt(state, position)) changes[snapshot.owners[position]] = position;
    }
    this.changes = changes;
    const hits = state.search ? indexesWhere(snapshot.lines, (_, p) => isHit(state, "after", p)) : null;
    Object.assign(this.stops, { places: hits ?? [...new Set(Object.values(changes))], current: -1 });
  }

  /** The positions worth opening on: the selection's, else the hits or the changes. */
  relevant() {
    const isSelected = selectionTest(this.state, "after");
    const selected = indexesWhere(this.state.snapshot().lines, (_, position) => isSelected(position));
    return selected.length ? selected : this.stops.places;
  }

  /** @param {number} position */
  blockAt(position) {
    return this.state.snapshot().owners[position] ?? this.state.snapshot().blocks.length - 1;
  }

  async show() {
    this.findChanges();
    this.fold.ariaPressed = String(this.state.shows.folded);
    this.heat.ariaPressed = String(this.state.shows.heat);
    const opening = this.opening === null ? undefined : this.state.snapshot().starts[this.opening];
    this.opening = null;
    await this.draw(opening);
    clearTimeout(this.preparing);
    this.preparing = setTimeout(() => this.prepare(), 40);
  }

  /** Get the layouts of the passes on either side while the user looks at this one. */
  prepare() {
    const { state } = this;
    if (!state.ready || !this.element.isConnected) return;
    for (const step of [1, -1].map((way) => nearest(state.listed(), state.step, way))) {
      if (step === undefined || !state.pipeline.canDraw(step)) continue;
      state
        .ask("layout", state.function, state.pipeline.snapshot(step).layoutGroup, this.boxSize)
        .then(edgeLayer, () => {});
    }
  }

  /** The view holds still if it already shows something relevant. @param {number} [position] One that must be shown. */
  async draw(position) {
    const { state } = this;
    const snapshot = state.snapshot();
    const turn = ++this.turn;
    const relevant = this.relevant();
    const wanted = position ?? relevant[0] ?? 0;
    const previous = this.layout;
    this.layout = null;
    this.status.textContent = "Laying out…";
    /** @type {LayoutData} */
    const layout = await state.ask("layout", state.function, snapshot.layoutGroup, this.boxSize);
    const heat = state.shows.heat && (await state.askAboutSnapshot("heat"));
    if (turn !== this.turn || !state.ready || snapshot !== this.state.snapshot()) return;
    this.heats = heat ? heat.blocks : [];
    this.layout = layout;
    this.blockIn = [];
    snapshot.boxes.forEach((place, index) => {
      this.blockIn[place] = index;
    });
    this.drawn.clear();
    this.cells.clear();
    this.boxLayer.replaceChildren();
    const count = Object.keys(this.changes).length;
    this.status.textContent = count ? `${count} changed block${count > 1 ? "s: n and p go to each" : ""}` : "";
    if (layout !== previous) {
      this.view.size = layout;
      this.view.world.replaceChildren(edgeLayer(layout), this.boxLayer);
      this.view.scale = Math.max(READABLE, this.view.fittingScale);
    }
    this.drawBox(snapshot.boxes[this.blockAt(wanted)], true);
    const isBlank = relevant.length > 0 && !relevant.some((each) => this.isOnScreen(each));
    if (layout !== previous || position !== undefined || isBlank) this.view.centre(...this.spot(wanted));
    else this.drawVisible();
  }

  /** Where an instruction is drawn. A box may be far taller than its code, since it has room for other steps'. @param {number} position @returns {[number, number]} */
  spot(position) {
    const block = this.blockAt(position);
    const { starts, boxes } = this.state.snapshot();
    const [x, y, width, height] = this.layout?.boxes[boxes[block]] ?? [0, 0, 0, 0];
    const depth =
      this.cells.get(position)?.offsetTop ?? Math.min(height, BOX_HEAD + BOX_LINE * (position - starts[block]));
    // Of a box wider than the view, the left holds the opcodes.
    return [x + Math.min(width, this.view.window[2] - 24) / 2, y + depth];
  }

  /** @param {number} position */
  isOnScreen(position) {
    const [[x, y], [left, top, width, height]] = [this.spot(position), this.view.window];
    return x > left && x < left + width && y > top + 10 && y < top + height - 30;
  }

  drawVisible() {
    const { layout, view, state } = this;
    if (!layout || !state.ready || !this.element.isConnected) return;
    const [left, top, width, height] = view.window;
    this.element.classList.toggle("ml-far", view.scale <= FAR);
    for (const [id, [x, y, w, h]] of Object.entries(layout.boxes)) {
      const near = x < left + width + 60 && x + w > left - 60 && y < top + height + 60 && y + h > top - 60;
      if (near) this.drawBox(Number(id), view.scale > FAR);
    }
    view.drawOverview(Object.entries(layout.boxes).map(([id, box]) => [box, this.blockIn[Number(id)] in this.changes]));
  }

  /** @param {number} id @param {boolean} detailed */
  drawBox(id, detailed) {
    if (!this.layout?.boxes[id] || this.drawn.get(id) || this.drawn.get(id) === detailed) return;
    const box = this.box(this.layout, id, detailed, this.blockIn[id] in this.changes);
    this.boxLayer.querySelector(`[data-box="${id}"]`)?.remove();
    this.boxLayer.append(box);
    this.drawn.set(id, detailed);
    paintSelection(this.state, box);
  }

  /** @param {LayoutData} layout @param {number} id @param {boolean} detailed @param {boolean} changed */
  box(layout, id, detailed, changed) {
    const { state } = this;
    const snapshot = state.snapshot();
    const index = this.blockIn[id];
    const block = snapshot.blocks[index];
    const [x, y, width, height] = layout.boxes[id];
    const depth = snapshot.depths[index];
    const change = state.pipeline.steps[state.step].marks?.boxChanges[index];
    const [runs, heat] = this.heats[index] ?? [];
    const note = [runs ?? snapshot.boxNotes[index], change].filter(Boolean).join(" · ");
    const head = el("div", "ml-box-head", el("b", "", block.label), el("span", "", note));
    head.title = [
      block.label,
      depth && `loop depth ${depth}`,
      runs && `runs ${runs} in each call, by the branch probabilities`,
      change?.startsWith("−") && `${change.slice(1)} erased here`,
      block.details,
    ]
      .filter(Boolean)
      .join("\n");
    const box = el("div", `ml-box${depth ? " ml-in-loop" : ""}${changed ? " ml-changed" : ""}`, head);
    box.classList.toggle("ml-stub", index >= snapshot.present);
    box.classList.toggle("ml-heat", Boolean(runs));
    box.dataset.box = String(id);
    box.dataset.name = `bb.${block.number}`;
    box.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px;--heat:${heat ?? 0}`;
    const positions = state.shownPositions(index);
    if (state.shows.folded) {
      if (positions.some((p) => isHit(state, "after", p))) box.classList.add("ml-hit");
      head.title += `\n${positions.length} instructions: click to unfold`;
      box.addEventListener("click", () => {
        this.opening = index;
        state.toggle("folded");
      });
    }
    if (!detailed) return box;
    for (const p of state.shows.folded ? [] : positions) {
      const cell = instructionCell(state, "after", p, false);
      this.cells.set(p, cell);
      box.append(cell);
    }
    for (const [from, to, , [left]] of Object.keys(block.edgeLabels).length ? layout.edges : []) {
      const probability = from === id && block.edgeLabels[snapshot.blocks[this.blockIn[to]].number];
      if (!probability) continue;
      const label = el("span", "ml-probability", probability);
      label.style.left = `${left - x + 3}px`;
      box.append(label);
    }
    return box;
  }

  async reveal() {
    if (this.state.picked) await this.draw();
  }

  /** @param {number} position */
  async visit(position) {
    await this.draw(position);
    flash(this.boxLayer.querySelector(`[data-position="${position}"]`) ?? undefined);
  }

  /** @param {string} key */
  key(key) {
    return this.view.key(key);
  }
}
