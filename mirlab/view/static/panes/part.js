import { codeCell, instructionCell, paintSelection, textLine } from "../code.js";
import { el, LazyList } from "../dom.js";
import { mentions } from "../model/search.js";
import { DagView } from "./dag_view.js";
import { irLines } from "./ir_column.js";

const inferredTag = () => el("span", "ml-tag ml-inferred-tag", "inferred");

/**
 * A part of a step. Beside a stage's graph are the IR that it was built from and the instructions that it became,
 * and beside a rewrite's are its lines before and after.
 * @implements {Pane}
 */
export class PartPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.dag = new DagView(state);
    this.ir = new LazyList(() => this.paint());
    this.machine = new LazyList(() => this.paint());
    const column = (/** @type {string} */ title, /** @type {LazyList} */ list) =>
      el("div", "ml-part-column", el("div", "ml-why-title", title), list.element);
    this.columns = [column("LLVM IR", this.ir), column("Machine IR after selection", this.machine)];
    this.words = el("div", "ml-scroll ml-code ml-rewrite-lines");
    this.side = el("div", "ml-part-side", ...this.columns, this.words);
    this.trail = el("div", "ml-trail");
    this.element = el("div", "ml-diff", el("div", "ml-columns ml-part-body", this.dag.element, this.side), this.trail);
    /** @type {[string, number][]} */
    this.lines = [];
    /** @type {number[]} The positions of the block's instructions. */
    this.positions = [];
    /** @type {DagBlock | undefined} The one whose IR and instructions are listed. */
    this.block = undefined;
    /** Whether the user has clicked a line of IR that no node is for. */
    this.isLineWithoutNodes = false;
    /** @type {Stops} */
    this.stops = { places: [], current: -1, visit: (n) => this.dag.visit(this.dag.stops[n]) };
    this.element.addEventListener("click", (event) => this.onClick(/** @type {Element} */ (event.target)));
  }

  /** @param {Element} target */
  async onClick(target) {
    const { state } = this;
    const { node, ir } = /** @type {HTMLElement | null} */ (target.closest("[data-node], [data-ir]"))?.dataset ?? {};
    if (getSelection()?.toString()) return;
    if (node) state.select(node === state.node ? null : node);
    if (!ir) return;
    await state.parts.fetchLinks();
    if (!state.part.length || state.parts.selectLine(Number(ir))) return;
    state.select(null);
    this.isLineWithoutNodes = true;
    this.drawTrail();
  }

  show() {
    const { state } = this;
    const { block, stage, rewrite } = state.parts.here ?? {};
    this.dag.element.hidden = this.trail.hidden = !stage;
    this.words.hidden = !rewrite;
    this.columns[0].hidden = Boolean(rewrite) || !state.pipeline.data.ir;
    this.columns[1].hidden = Boolean(rewrite) || !state.parts.unfolding[state.step].isFinished;
    if (rewrite) this.drawRewrite(rewrite, block);
    else if (block) this.drawCode(block);
    this.update();
    const places = stage ? this.dag.stops.map((_, n) => n) : [];
    Object.assign(this.stops, { places, current: -1 });
  }

  selected() {
    const { focus } = this.state.parts;
    this.update(focus && this.dag.shown.has(focus) ? focus : undefined);
  }

  /** @param {string} [target] A node to bring into view. */
  update(target) {
    const { state } = this;
    const { parts } = state;
    this.isLineWithoutNodes = false;
    if (!parts.here?.stage) return;
    if (!parts.links && (state.node || state.track))
      parts.fetchLinks().then(() => parts === state.parts && this.element.isConnected && this.selected());
    this.drawTrail();
    this.dag.draw(target);
    const line = this.lines.findIndex(([, number]) => number === parts.origin(parts.focus)?.[0]);
    const all = [...parts.related()].flatMap((name) => parts.emitted(name)?.[0] ?? []);
    const own = parts.emitted(parts.focus)?.[0];
    if (line >= 0) this.ir.reveal(line);
    for (const position of all.length ? [Math.min(...all), own ?? Math.min(...all)] : [])
      this.machine.reveal(this.positions.indexOf(position));
    this.paint();
  }

  /** @param {DagBlock} block */
  drawCode(block) {
    const { state } = this;
    const isNew = block !== this.block;
    this.block = block;
    this.lines = irLines(state.pipeline.data.ir ?? "", state.shows.debug);
    this.ir.fill(this.lines.length, (n) => {
      const [text, number] = this.lines[n];
      const row = textLine(text);
      if (/^ {2}[^\s#\]]/.test(text)) row.dataset.ir = String(number);
      return row;
    });
    const start = this.lines.findIndex(([, number]) => number === block.irLine);
    const row = isNew && this.ir.reveal(Math.max(0, start));
    if (row) this.ir.element.scrollTop += row.getBoundingClientRect().top - this.ir.element.getBoundingClientRect().top;
    const index = this.columns[1].hidden ? -1 : state.snapshot().blocks.findIndex((b) => b.number === block.number);
    this.positions = index < 0 ? [] : state.shownPositions(index);
    const instruction = (/** @type {number} */ n) => instructionCell(state, "after", this.positions[n]);
    this.machine.fill(this.positions.length, instruction, isNew ? 0 : undefined);
  }

  /** @param {Rewrite} rewrite @param {DagBlock} [block] */
  drawRewrite({ before, after, created = [], action, evidence, said, block: number }, block) {
    const { state } = this;
    const line = (/** @type {string} */ change) => (/** @type {number | string} */ each) => {
      const [name, , , , text = ""] = typeof each === "string" ? ["", "", "", [], each] : (block?.nodes[each] ?? []);
      const cell = codeCell(change, [el("span", mentions(state, text) ? "ml-hit" : "", text)]);
      if (name) cell.dataset.node = name;
      return cell;
    };
    const title = (/** @type {(string | Node | false)[]} */ ...words) => el("div", "ml-why-title", ...words);
    const isInferred = evidence === "inferred";
    const unnamed = block ? "LLVM names no result. " : "LLVM prints no result. ";
    const standIn = block ? "These are the nodes that it created meanwhile." : "This is from the code after the pass.";
    const cut = `⋯ ${said?.cut} more lines were cut. history.dags in Python has them all, in each DAG's log.`;
    const rows = [
      title("Before", typeof number === "number" && `, in bb.${number}`),
      ...before.map(line("removed")),
      title("After ", isInferred && inferredTag()),
      isInferred && el("div", "ml-list-note", unnamed, after.length > 0 && standIn),
      !isInferred && !after.length && el("div", "ml-list-note", `Nothing: ${action}.`),
      ...after.map(line("added")),
      created.length > 0 && title("Created on the way"),
      ...created.map(line("added")),
      said && title("LLVM's words"),
      said && el("div", "ml-lines", said.text),
      said && said.cut > 0 && el("div", "ml-list-note", cut),
    ];
    this.words.replaceChildren(...rows.flatMap((each) => each || []));
    this.words.scrollTop = 0;
  }

  /** Mark the IR and the instructions that belong with the selection. */
  paint() {
    const { parts } = this.state;
    if (!parts.here) return;
    const line = String(parts.origin(parts.focus)?.[0]);
    const emitted = new Map([...parts.related()].map((name) => parts.emitted(name) ?? [-1, ""]));
    for (const row of this.ir.element.querySelectorAll("[data-ir]"))
      row.classList.toggle("ml-counterpart", row.getAttribute("data-ir") === line);
    for (const row of this.machine.element.querySelectorAll("[data-position]")) {
      const evidence = emitted.get(Number(row.getAttribute("data-position")));
      row.classList.toggle("ml-counterpart", Boolean(evidence));
      row.querySelector(".ml-inferred-tag")?.remove();
      if (evidence === "inferred") row.append(inferredTag());
    }
    paintSelection(this.state, this.machine.element);
  }

  /** The selection's IR, node and instruction. With no selection, the key to the graph. */
  drawTrail() {
    const { state, trail } = this;
    const { parts } = state;
    const { focus, links, here } = parts;
    const remark = (/** @type {string} */ text) => el("span", "ml-status", text);
    if (this.isLineWithoutNodes)
      return trail.replaceChildren(
        remark(links?.caveat ?? "No node is known to be for this line. Its users may have taken it in."),
      );
    if (!focus && links && state.track)
      return trail.replaceChildren(
        remark(links.caveat ?? "No node of this DAG is known to have become that instruction."),
      );
    if (!focus) {
      const wires = ["value", "chain", "glue"].map((kind) => el("span", `ml-key ml-${kind}`, kind));
      const faint = "Faint nodes are the DAG at the end of the stage.";
      const signs = "+ added  → replaced  ~ modified  − removed";
      return trail.replaceChildren(el("div", "ml-dag-key", ...wires, remark(signs), here?.rewrite && remark(faint)));
    }
    const [origin, emitted] = [parts.origin(focus), parts.emitted(focus)];
    const { block, stage } = here ?? {};
    const related = parts.related();
    const present =
      stage?.nodes.flatMap((n) => (block && related.has(block.nodes[n][0]) ? [block.nodes[n]] : [])) ?? [];
    const own = present.find(([name]) => name === focus);
    const others = present.map(([name, , opcode]) => `${name} ${opcode}`).join(", ");
    const isGuess = present.some(([name]) => parts.origin(name)?.[1] === "inferred");
    /** @param {string} label @param {Node | string} content @param {string} [evidence] */
    const row = (label, content, evidence) =>
      el(
        "div",
        "ml-trail-row",
        el("b", "", label),
        evidence === "inferred" && inferredTag(),
        el("span", "ml-code", content),
      );
    const unknown = (/** @type {string} */ why) => remark(links ? (links.caveat ?? why) : "Asking LLVM…");
    const ir = irLines(state.pipeline.data.ir ?? "", false)
      .find(([, number]) => number === origin?.[0])?.[0]
      .trim();
    const code =
      emitted && state.pipeline.tokens(state.snapshot().lines[emitted[0]]).filter((t) => state.showsToken(t));
    const became = parts.unfolding[state.step].isFinished
      ? unknown("No instruction is linked to it. It was rewritten, or became a COPY or nothing.")
      : remark("Selection did not finish.");
    trail.replaceChildren(
      row("IR", ir ?? unknown("No origin is known."), origin?.[1]),
      own
        ? row("Node", own[4])
        : row("Nodes", `${others || "None"} (this stage has no ${focus})`, isGuess ? "inferred" : ""),
      row("Became", code?.map((token) => token.slice(1)).join("") ?? became, emitted?.[1]),
    );
  }

  /** @param {string} key */
  key(key) {
    return !this.dag.element.hidden && this.dag.key(key);
  }
}
