import { blockHead, codeCell, instructionCell, isHit, paintSelection, selectionTest } from "../code.js";
import { button, el, flash, indexesWhere, LazyList, notice } from "../dom.js";
import { countDecisions, NOTHING_SAID, VERDICTS } from "../model/reasons.js";
import { fitsDecision, mentions } from "../model/search.js";
import { statementCell } from "./ir_passes.js";
import { Words } from "./why_words.js";

/**
 * A block's head or an instruction, with the decisions about it.
 * @typedef {{code: () => Node, decisions: Decision[], side: Side, position?: number, block?: number, isHead?: boolean}} CodeLine
 * @typedef {{build: () => Node, line?: CodeLine, decision?: Decision}} WhyRow
 */

const LINES_AROUND = 2;
const SHOWN_WHOLE = 40;
const TEXT_CHUNK = 100;

/** A pass's decisions beside its code, or the text that LLVM printed in it. @implements {Pane} */
export class WhyPane {
  /** @param {State} state */
  constructor(state) {
    this.state = state;
    this.words = new Words(state, (side, block) => this.showBlock(side, block));
    this.codeList = new LazyList((chunk) => paintSelection(state, chunk));
    this.textList = new LazyList((chunk) => paintSelection(state, chunk), TEXT_CHUNK);
    this.textList.element.classList.add("ml-debug-text");
    this.top = el("div", "ml-why-top");
    this.body = el("div", "ml-columns");
    this.element = el("div", "ml-why", this.top, this.body);
    this.reasons = NOTHING_SAID;
    /** @type {WhyRow[]} */
    this.rows = [];
    /** @type {Set<string>} */
    this.unfolded = new Set();
    this.showsText = false;
    /** The `debugText` switch when `showsText` last followed it. */
    this.followed = false;
    this.textScroll = 0;
    this.shownStep = "";
    this.turn = 0;
    this.stops = this.codeList.stopsAt([]);
  }

  async show() {
    const { state } = this;
    const [turn, key] = [++this.turn, `${state.function} ${state.place}`];
    const isNew = key !== this.shownStep;
    if (isNew) {
      Object.assign(this, { shownStep: "", reasons: NOTHING_SAID, rows: [], stops: this.codeList.stopsAt([]) });
      this.top.replaceChildren();
      this.body.replaceChildren(notice("Asking LLVM…"));
      const reasons = await state.askWhy();
      if (turn !== this.turn || key !== `${state.function} ${state.place}`) return;
      Object.assign(this, { shownStep: key, reasons, textScroll: 0 });
      this.unfolded.clear();
    }
    if (isNew || state.shows.debugText !== this.followed) this.showsText = this.opensOnText;
    this.followed = state.shows.debugText;
    if (this.showsText) await this.drawText(turn);
    else if (this.reasons.decisions.length || this.reasons.hasText) this.drawCode();
    else {
      const { isKnown, note } = this.reasons;
      const why = isKnown ? `This pass prints nothing under -debug for this function. ${note}` : note;
      this.body.replaceChildren(notice(...this.words.sentence(why, "before")));
    }
    if (isNew && turn === this.turn) this.reveal();
  }

  get opensOnText() {
    return this.reasons.hasText && (this.state.shows.debugText || !this.reasons.decisions.length);
  }

  /** The one verdict whose decisions are shown, if the user chose one that this pass has. */
  get only() {
    const { verdict } = this.state.settings;
    return this.reasons.decisions.some((each) => each.decision === verdict) ? verdict : "";
  }

  /** @param {string} key */
  key(key) {
    if (key === "t" && this.reasons.hasText) this.choose(!this.showsText);
    return key === "t";
  }

  /** @param {boolean} showsText */
  choose(showsText) {
    if (this.showsText) this.textScroll = this.textList.element.scrollTop;
    if (this.reasons.decisions.length) this.state.shows.debugText = showsText;
    this.showsText = showsText;
    this.state.commit("all");
  }

  /** @param {Side} side @param {number} block */
  showBlock(side, block) {
    if (this.showsText) this.textScroll = this.textList.element.scrollTop;
    this.showsText = false;
    const shownSide = this.isChanged ? side : "after";
    this.unfolded.add(shownSide).add(`${shownSide} bb.${block}`);
    this.drawCode();
    const index = this.rows.findIndex(({ line }) => line?.side === shownSide && line.block === block);
    if (index >= 0) flash(this.codeList.reveal(index));
  }

  get isChanged() {
    const { before, after } = this.state.pipeline.steps[this.state.step];
    return before !== after;
  }

  /** The side whose block numbers the pass's text is taken to use. @returns {Side} */
  get mainSide() {
    const { decisions } = this.reasons;
    const after = decisions.filter((each) => each.side === "after").length;
    return this.state.isFirstMir || 2 * after > decisions.length ? "after" : "before";
  }

  /** @param {(Node | string | false)[]} controls @param {(string | false)[]} warnings */
  drawTop(controls, warnings) {
    const { decisions, hasText, note } = this.reasons;
    const chip = (/** @type {string} */ label, /** @type {boolean} */ isText) => {
      const node = button(label, "Switch between the code and LLVM's text (t)", () => this.choose(isText));
      node.ariaPressed = String(isText === this.showsText);
      return node;
    };
    const views = hasText ? [chip(decisions.length ? "Decisions" : "Code", false), chip("LLVM's text", true)] : [];
    const banners = [note, ...warnings].map(
      (text) => text && el("div", "ml-banner ml-warning", ...this.words.sentence(text, "before")),
    );
    this.top.replaceChildren(el("div", "ml-chips", ...views, ...controls), ...banners.flatMap((each) => each || []));
  }

  /** @param {number} turn */
  async drawText(turn) {
    const { state, textList, mainSide } = this;
    const isShown = textList.element.isConnected;
    /** @type {DebugText} */
    const { text, cut } = this.reasons.kept ?? (await state.ask("debug", state.function, state.place));
    if (turn !== this.turn || !this.showsText) return;
    const lines = text ? text.split("\n") : [];
    const [kept, all] = [lines.length, lines.length + cut].map((count) => count.toLocaleString("en"));
    const { name = "", run = 1 } = state.pass ?? {};
    const step = `history${state.irStep ? ".ir_steps" : ""}[${JSON.stringify(name)}${run > 1 ? `, ${run}` : ""}]`;
    const cutNote =
      `The text is cut after line ${kept} of ${all}, to keep this ${this.reasons.kept ? "report" : "page"} small. ` +
      `\`${step}.debug\` in Python and \`mirlab why --text\` give all of it.`;
    const status = this.reasons.decisions.length ? "" : " mirlab reads no decisions from this pass.";
    this.drawTop(
      [el("span", "", `${all} line${all === "1" ? "" : "s"} of -debug.${status}`)],
      [cut > 0 && cutNote, this.renumbers && `This pass renumbers blocks. A click uses the numbers ${mainSide} it.`],
    );
    const row = (/** @type {number} */ n) => {
      if (n === lines.length) return el("div", "ml-warning", `⋯ ${cut.toLocaleString("en")} more lines were cut`);
      const isTextHit = !/^[%$]/.test(state.search) && mentions(state, lines[n]);
      return el("div", "", el("span", isTextHit ? "ml-hit" : "", ...this.words.linked(lines[n], mainSide)));
    };
    if (!isShown) this.body.replaceChildren(textList.element);
    textList.fill(lines.length + (cut ? 1 : 0), row, isShown ? undefined : this.textScroll);
    this.stops = textList.stopsAt(state.search ? indexesWhere(lines, (line) => mentions(state, line)) : []);
  }

  get renumbers() {
    const { state } = this;
    const [before, after] = [state.snapshot("before").blocks, state.snapshot().blocks];
    const pairs = state.irStep ? [] : (state.pipeline.steps[state.step].marks?.blocks ?? []);
    return pairs.some(([from, to]) => from >= 0 && to >= 0 && before[from].number !== after[to].number);
  }

  drawCode() {
    const { state, codeList } = this;
    const filters = Object.entries(countDecisions(this.reasons.decisions)).map(([verdict, count]) => {
      const choose = () => this.state.set({ verdict: this.only === verdict ? "" : verdict });
      const node = button(`${VERDICTS[verdict]} ${count} ${verdict}`, "Show only these, or all again", choose);
      node.ariaPressed = String(this.only === verdict);
      return node;
    });
    this.drawTop(filters.length ? [el("span", "", "Show only"), ...filters] : [], []);
    this.rows = this.codeRows(this.reasons.decisions.filter((each) => !this.only || each.decision === this.only));
    const isShown = codeList.element.isConnected;
    if (!isShown) this.body.replaceChildren(codeList.element);
    codeList.fill(this.rows.length, (n) => this.rows[n].build(), isShown ? undefined : 0);
    this.stops = codeList.stopsAt(
      indexesWhere(this.rows, ({ line, decision }) =>
        state.search ? (decision && fitsDecision(state, decision)) || (line && this.isHit(line)) : decision,
      ),
    );
  }

  /** @param {CodeLine} line */
  isHit({ side, position }) {
    const { state } = this;
    if (state.irStep) return mentions(state, state.ir.statements(state.place)[position ?? -1] ?? "");
    return isHit(state, side, position ?? -1);
  }

  /** @param {Side} side @returns {(position: number) => boolean} */
  selectionTest(side) {
    const { state } = this;
    if (!state.irStep) return selectionTest(state, side);
    return (position) => position >= 0 && position === state.positionAt(state.place);
  }

  /** Those with no place come first, and then the code on each side that has any. @param {Decision[]} decisions */
  codeRows(decisions) {
    const { state } = this;
    const title = (/** @type {string} */ text) => ({ build: () => el("div", "ml-why-title", text) });
    const placed = decisions.filter((each) => (each.position ?? each.block ?? -1) >= 0);
    const isPlaced = new Set(placed);
    /** @type {WhyRow[]} */
    const rows = decisions
      .filter((each) => !isPlaced.has(each))
      .map((decision) => {
        const code = () => decision.instruction && codeCell("", this.words.linked(decision.instruction, "before"));
        return { decision, build: () => this.row(code(), decision) };
      });
    if (rows.length && placed.length) rows.unshift(title("Decisions that could not be tied to one place in the code"));
    if (state.irStep) return [...rows, title("LLVM IR before the pass"), ...this.excerpt(this.irLines(placed))];
    if (!this.isChanged) return [...rows, ...this.excerpt(this.mirLines("after", placed))];
    return rows.concat(
      .../** @type {Side[]} */ (["before", "after"]).map((side) => {
        const own = placed.filter((each) => each.side === side);
        const isWanted = own.length || this.unfolded.has(side) || (!placed.length && side === this.mainSide);
        return isWanted ? [title(`The code ${side} the pass`), ...this.excerpt(this.mirLines(side, own))] : [];
      }),
    );
  }

  /** @param {Side} side @param {Decision[]} decisions @returns {CodeLine[]} */
  mirLines(side, decisions) {
    const { state } = this;
    const { blocks, starts, present } = state.snapshot(side);
    const about = byPlace(decisions);
    return blocks.slice(0, present).flatMap((block, index) => {
      const lines = block.lines.map((_, k) => {
        const position = starts[index] + k;
        const code = () => instructionCell(state, side, position);
        return { code, decisions: about.get(position) ?? [], side, position };
      });
      const own = about.get(`bb.${block.number}`) ?? [];
      return [
        { code: () => blockHead(block), decisions: own, side, block: block.number, isHead: true },
        ...lines.filter((line) => line.decisions.length || state.showsInstruction(side, line.position)),
      ];
    });
  }

  /** @param {Decision[]} decisions @returns {CodeLine[]} */
  irLines(decisions) {
    const about = byPlace(decisions);
    const { state } = this;
    const { place } = state;
    return state.ir.statements(place).map((text, position) => ({
      code: () => statementCell(state, place, position),
      decisions: about.get(position) ?? [],
      side: "before",
      position,
      isHead: !text.startsWith(" "),
    }));
  }

  /** Long code is folded, but for the lines near a decision and the heads of their blocks. @param {CodeLine[]} lines */
  excerpt(lines) {
    const { unfolded } = this;
    const isSelected = this.selectionTest(lines[0]?.side ?? "after");
    const wanted = lines.map(() => lines.length <= SHOWN_WHOLE || !this.reasons.decisions.length);
    let head = 0;
    lines.forEach((line, n) => {
      if (line.isHead) head = n;
      const isChosen = isSelected(line.position ?? -1);
      if (line.decisions.length || isChosen || this.isHit(line) || unfolded.has(`${line.side} bb.${lines[head].block}`))
        wanted.fill(true, Math.max(head, n - LINES_AROUND), n + LINES_AROUND + 1)[head] = true;
    });
    /** @type {WhyRow[]} */
    const rows = [];
    for (let start = 0, end = 0; start < lines.length; start = end) {
      while (end < lines.length && wanted[end] === wanted[start]) end++;
      const key = `${lines[start].side} ${start}`;
      const unfold = () => {
        unfolded.add(key);
        this.drawCode();
      };
      const label = `⋯ ${end - start} lines`;
      if (!wanted[start] && end - start > 2 && !unfolded.has(key))
        rows.push({ build: () => button(label, "Show them", unfold, "ml-fold") });
      else for (const line of lines.slice(start, end)) rows.push(...this.rowsOf(line));
    }
    return rows;
  }

  /** Each decision has a row, and the first has the code too. @param {CodeLine} line @returns {WhyRow[]} */
  rowsOf(line) {
    const [first, ...rest] = line.decisions;
    const further = (/** @type {Decision} */ decision) => ({ decision, build: () => this.row(el("div"), decision) });
    const build = () => (first ? this.row(line.code(), first) : line.code());
    return [{ line, decision: first, build }, ...rest.map(further)];
  }

  /** @param {Node | string | null | undefined} code @param {Decision} decision */
  row(code, decision) {
    const { words, state } = this;
    const { side = "before", reason, detail, evidence } = decision;
    const verdict = decision.decision ?? "unknown";
    const said = this.reasons.said[decision.said];
    const quote = el("details", "", el("summary", "", "LLVM's lines"));
    const fill = () => {
      quote.append(el("div", "ml-code", ...words.linked(said, side)));
      paintSelection(state, quote);
    };
    quote.addEventListener("toggle", fill, { once: true });
    const label = el("b", fitsDecision(state, decision) ? "ml-hit" : "", `${VERDICTS[verdict]} ${verdict}`);
    const tags = el("span", "ml-why-reason", evidence === "observed" ? reason : `${reason}, ${evidence}`);
    const sentence = [label, " ", ...words.sentence(detail, side), " ", tags, " ", said && quote];
    return el("div", "ml-why-row", code, el("div", `ml-decision ml-${verdict}`, ...sentence));
  }

  reveal() {
    if (this.showsText || !this.codeList.element.isConnected) return;
    const isSelected = { before: this.selectionTest("before"), after: this.selectionTest("after") };
    const chosen = (/** @type {WhyRow} */ { line }) => line && isSelected[line.side](line.position ?? -1);
    const tests = [
      (/** @type {WhyRow} */ row) => row.decision && chosen(row),
      chosen,
      (/** @type {WhyRow} */ row) => row.decision,
    ];
    const index = tests.map((test) => this.rows.findIndex(test)).find((n) => n >= 0);
    if (index !== undefined) this.codeList.reveal(index);
  }
}

/** By an instruction's position or a block's name. @param {Decision[]} decisions */
function byPlace(decisions) {
  /** @type {Map<string | number, Decision[]>} */
  const groups = new Map();
  for (const each of decisions) {
    const key = each.position ?? `bb.${each.block}`;
    groups.set(key, [...(groups.get(key) ?? []), each]);
  }
  return groups;
}
