import { instructionCell, isSelected, paintSelection, problemAt } from "./code.js";
import { button, el } from "./dom.js";
import { State } from "./state.js";
import { Viewport } from "./viewport.js";

const CENTRE_SPACING = 40;
const READABLE = 0.8;

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgNode(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** @param {LayoutData} layout */
function edgeLayer(layout) {
  const layer = svgNode("svg", { width: layout.width, height: layout.height });
  for (const [, , back, points] of layout.edges) {
    const [x, y] = points[points.length - 1];
    const [px, py] = points.findLast((p) => p[0] !== x || p[1] !== y) ?? [x, y - 1];
    const turn = (Math.atan2(y - py, x - px) * 180) / Math.PI;
    const edge = svgNode("g", { class: back ? "ml-edge ml-back" : "ml-edge" });
    edge.append(
      svgNode("path", { d: `M${points[0]}C${points.slice(1).join(" ")}` }),
      svgNode("polygon", { points: "0,0 -9,-4 -9,4", transform: `translate(${x} ${y}) rotate(${turn})` }),
    );
    layer.append(edge);
  }
  return layer;
}

/** @implements {Pane} */
export class CfgPane {
  /** @param {State} state @param {() => number} mostBlocks */
  constructor(state, mostBlocks) {
    this.state = state;
    this.mostBlocks = mostBlocks;
    this.view = new Viewport(() => this.drawVisible());
    this.status = el("span", "ml-status");
    this.boxLayer = el("div", "ml-code");
    const zooming = [
      button("−", "Zoom out (-)", () => this.key("-")),
      button("+", "Zoom in (+, or Ctrl and the wheel)", () => this.key("+")),
      button("Fit", "Show the whole graph (0)", () => this.key("0")),
    ];
    this.element = el("div", "ml-cfg", this.view.element, el("div", "ml-zoom", ...zooming, this.status));
    /** @type {LayoutData | null} */
    this.layout = null;
    /** @type {Map<number, boolean>} The slots drawn so far, and whether with their instructions. */
    this.drawn = new Map();
    /** @type {number[]} For each slot of the layout, the index of the block in it. */
    this.blockIn = [];
    /** @type {number[]} */
    this.changedBlocks = [];
    /** @type {number[]} For each block, how many of its instructions the step erased; -1 if it is new. */
    this.erased = [];
    this.cursor = -1;
    this.turn = 0;
    this.prefetched = "";
  }

  get snapshot() {
    return this.state.pipeline.snapshot(this.state.step);
  }

  get roomy() {
    const { liveness, memory, debug } = this.state.shows;
    return Number(liveness || memory || debug);
  }

  findChanges() {
    const { state, snapshot } = this;
    const { pipeline, step } = state;
    const before = pipeline.snapshot(step, "before");
    const { forward } = pipeline.links(step);
    const changed = new Set();
    this.erased = [];
    for (const [from, to, , changes] of before.blocks.length ? (pipeline.steps[step].diff?.blocks ?? []) : []) {
      if (to < 0) continue;
      this.erased[to] =
        from < 0 ? -1 : forward.subarray(before.starts[from], before.starts[from + 1]).filter((b) => b < 0).length;
      if (this.erased[to] || changes.includes("successors")) changed.add(to);
    }
    snapshot.owners.forEach((owner, position) => {
      if (
        problemAt(state, position) ||
        (before.blocks.length && pipeline.change(step, "after", position, state.visible))
      )
        changed.add(owner);
    });
    this.changedBlocks = [...changed].sort((a, b) => a - b);
  }

  /** The block to open on: the selection's, else the first changed one. */
  focus() {
    const position = this.snapshot.lines.findIndex((_, p) => isSelected(this.state, "after", p));
    return position >= 0 ? this.snapshot.owners[position] : (this.changedBlocks[0] ?? 0);
  }

  async show(block = -1) {
    const { state, snapshot } = this;
    const turn = ++this.turn;
    this.findChanges();
    this.cursor = block;
    const wanted = block < 0 ? this.focus() : block;
    const slot = snapshot.slots[wanted] ?? 0;
    const partial = snapshot.blocks.length > this.mostBlocks();
    const previous = this.layout;
    this.layout = null;
    this.status.textContent = "Laying out…";
    /** @type {LayoutData} */
    const layout = await state.ask(
      "layout",
      state.function,
      snapshot.shape,
      partial ? slot - (slot % CENTRE_SPACING) : 0,
      this.roomy,
    );
    if (turn !== this.turn || !state.ready || snapshot !== this.snapshot) return;
    this.layout = layout;
    this.blockIn = [];
    snapshot.slots.forEach((place, index) => {
      this.blockIn[place] = index;
    });
    this.drawn.clear();
    this.boxLayer.replaceChildren();
    const part = partial ? `Showing ${Object.keys(layout.boxes).length} of ${snapshot.blocks.length} blocks. ` : "";
    const count = this.changedBlocks.length;
    this.status.textContent = part + (count ? `${count} changed block${count > 1 ? "s: n and p go to each" : ""}` : "");
    if (layout !== previous) {
      this.view.size = layout;
      this.view.world.replaceChildren(edgeLayer(layout), this.boxLayer);
      this.view.scale = Math.max(READABLE, this.view.fittingScale);
    }
    if (layout !== previous || block >= 0) this.centreOn(wanted);
    else this.drawVisible();
    if (!partial) this.prefetch();
  }

  /** Lay out the graphs of later passes while the user looks at this one. */
  async prefetch() {
    const { state, roomy } = this;
    const name = state.function;
    if (this.prefetched === `${name} ${roomy}`) return;
    this.prefetched = `${name} ${roomy}`;
    const small = state.pipeline.data.snapshots.filter((s) => s.blocks.length <= this.mostBlocks());
    const current = this.snapshot.shape;
    const shapes = [...new Set(small.map((s) => s.shape))].sort((a, b) => +(a < current) - +(b < current));
    for (const shape of shapes) {
      if (state.function === name) await state.ask("layout", name, shape, 0, roomy).catch(() => {});
    }
  }

  /** @param {number} block */
  centreOn(block) {
    const [x, y, width, height] = this.layout?.boxes[this.snapshot.slots[block]] ?? [0, 0, 0, 0];
    this.view.centre(x + width / 2, y + Math.min(height, this.view.window[3] - 40) / 2);
  }

  drawVisible() {
    const { layout, view, state } = this;
    if (!layout || !state.ready || !this.element.isConnected) return;
    const [left, top, width, height] = view.window;
    const detailed = view.scale > 0.3;
    const changed = new Set(this.changedBlocks);
    for (const [key, [x, y, w, h]] of Object.entries(layout.boxes)) {
      const slot = Number(key);
      const near = x < left + width + 60 && x + w > left - 60 && y < top + height + 60 && y + h > top - 60;
      if (near && (!this.drawn.has(slot) || (detailed && !this.drawn.get(slot)))) {
        const box = this.box(layout, slot, detailed, changed.has(this.blockIn[slot]));
        this.boxLayer.querySelector(`[data-slot="${slot}"]`)?.remove();
        this.boxLayer.append(box);
        this.drawn.set(slot, detailed);
        paintSelection(state, box);
      }
    }
    view.drawOverview(
      Object.entries(layout.boxes).map(([slot, box]) => [box, changed.has(this.blockIn[Number(slot)])]),
    );
  }

  /** @param {LayoutData} layout @param {number} slot @param {boolean} detailed @param {boolean} changed */
  box(layout, slot, detailed, changed) {
    const { state, snapshot } = this;
    const index = this.blockIn[slot];
    const block = snapshot.blocks[index];
    const [x, y, width, height] = layout.boxes[slot];
    const [depth, erased] = [snapshot.depths[index], this.erased[index]];
    const isStub = index >= snapshot.present;
    const remarks = [
      isStub ? "not shown" : erased < 0 ? "new" : erased ? `−${erased}` : "",
      depth && !isStub ? `↻ ${depth}` : "",
    ]
      .filter(Boolean)
      .join("  ");
    const head = el("div", "ml-box-head", el("b", "", block.label), el("span", "", remarks));
    head.title = [
      block.label,
      depth && `loop depth ${depth}`,
      erased > 0 && `${erased} erased here`,
      block.liveIns.length && `live in: ${block.liveIns.join(" ")}`,
    ]
      .filter(Boolean)
      .join("\n");
    const box = el("div", `ml-box${depth ? " ml-in-loop" : ""}${changed ? " ml-changed" : ""}`, head);
    box.classList.toggle("ml-stub", isStub);
    box.dataset.slot = String(slot);
    box.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
    if (!detailed) return box;
    for (let p = snapshot.starts[index]; p < snapshot.starts[index + 1]; p++) {
      if (state.shows.debug || !state.pipeline.isDebug(snapshot.lines[p]))
        box.append(instructionCell(state, "after", p, false));
    }
    for (const [from, to, , points] of block.successors.length > 1 ? layout.edges : []) {
      const chance =
        from === slot ? block.chances[block.successors.indexOf(snapshot.blocks[this.blockIn[to]].number)] : null;
      if (chance === null) continue;
      const [[x0, y0], [x1, y1]] = [points[0], points[Math.min(3, points.length - 1)]];
      const share = Math.min(1, 14 / Math.max(1, Math.abs(y1 - y0)), 60 / Math.max(1, Math.abs(x1 - x0)));
      const label = el("span", "ml-chance", `${chance}%`);
      label.style.cssText = `left:${x0 + (x1 - x0) * share - x}px;top:${y0 + (y1 - y0) * share - y}px`;
      box.append(label);
    }
    return box;
  }

  reveal() {
    if (this.state.register || this.state.selected() >= 0) this.show(this.focus());
  }

  /** @param {number} direction */
  jump(direction) {
    const blocks = this.changedBlocks;
    const next = direction > 0 ? blocks.find((n) => n > this.cursor) : blocks.findLast((n) => n < this.cursor);
    if (next !== undefined) this.show(next);
  }

  /** @param {string} key */
  key(key) {
    if (key === "0") this.view.fit();
    else if (["+", "=", "-"].includes(key)) this.view.zoom(key === "-" ? 0.8 : 1.25);
    else return false;
    return true;
  }
}
