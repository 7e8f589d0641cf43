import { SIGNS } from "../code.js";
import { button, el, notice, scrollWithin, searchBox } from "../dom.js";
import { remarksAt } from "../model/listing.js";
import { keyOf } from "../model/parts.js";
import { countDecisions, describeDecisions, VERDICTS } from "../model/reasons.js";
import { partRows } from "./part_rows.js";

/** @param {PassData} step */
export function stepLabel(step) {
  return step.run > 1 ? `${step.name} (${step.run})` : step.name;
}

/** How far a search or a selection has got through a large function. @param {State} state */
export function scanProgress({ pipeline, filling }) {
  const done = pipeline.steps.filter((_, n) => pipeline.has(n)).length;
  return `${filling ? "Reading pass" : "Stopped at pass"} ${done + 1} of ${pipeline.steps.length}`;
}

/** @param {Record<string, number>} counts */
function nonzero(counts) {
  return Object.entries(counts).filter(([, count]) => count);
}

/** @param {[string, number][]} counts */
function totalOf(counts) {
  return counts.reduce((total, [, count]) => total + count, 0);
}

/** For a pass that changed no instruction that is shown. @param {PassData & Partial<StepData>} step */
function changeInAWord({ summary, structure, tally, debugTally }) {
  if (!summary) return "…";
  if (structure) return "changed";
  return debugTally && !Object.keys(tally?.edits ?? {}).length ? "debug" : "minor";
}

/** The function picker and the list of passes. */
export class Sidebar {
  /** @param {State} state @param {() => void} done Gives the keyboard back to the explorer. @param {(text: string) => void} find */
  constructor(state, done, find) {
    this.state = state;
    this.done = done;
    /** @type {string[][]} Each function's symbol, its demangled name, and that name in brief. */
    this.functions = [];
    this.choices = el("div", "ml-choices");
    this.choices.hidden = true;
    this.picker = searchBox("Find a function", (text) => this.offer(text));
    this.picker.className = "ml-picker";
    this.search = searchBox("Pass, opcode or register", find);
    this.found = el("div", "ml-search-status ml-status");
    this.passes = el("div", "ml-passes");
    this.unchanged = button(
      "",
      "Show or hide the passes that changed nothing (u)",
      () => state.toggle("unchanged"),
      "ml-unchanged",
    );
    this.remarks = button("", "LLVM's remarks and messages (r)", () => this.showRemarks());
    this.why = button("", "List the passes that declined to act, and show why (6)", () => this.askWhy());
    this.element = el(
      "nav",
      "ml-sidebar",
      el("div", "ml-function", this.picker, this.choices),
      this.search,
      this.found,
      this.passes,
      el("div", "ml-foot", this.unchanged, this.remarks, this.why),
    );
    this.drawnFor = "";
    this.listen();
  }

  listen() {
    const { picker, choices } = this;
    picker.addEventListener("focus", () => {
      picker.value = "";
      this.offer("");
    });
    picker.addEventListener("blur", () => {
      choices.hidden = true;
      this.showName();
    });
    choices.addEventListener("mousedown", (event) => event.preventDefault());
    picker.addEventListener("keydown", (event) => {
      const current = /** @type {HTMLElement | null} */ (choices.querySelector(".ml-current"));
      const next =
        event.key === "ArrowDown"
          ? current?.nextElementSibling
          : event.key === "ArrowUp"
            ? current?.previousElementSibling
            : null;
      if (event.key === "Enter") current?.click();
      if (next) {
        current?.classList.remove("ml-current");
        next.classList.add("ml-current");
        scrollWithin(choices, next);
      }
    });
  }

  /** @param {string} text */
  offer(text) {
    const fitting = this.functions.filter((names) => names.join(" ").toLowerCase().includes(text.toLowerCase()));
    const tests = [
      (/** @type {string} */ name) => name === text,
      (/** @type {string} */ name) => name.toLowerCase() === text.toLowerCase(),
      (/** @type {string} */ name) => name.split("(")[0].split("::").at(-1) === text,
      (/** @type {string} */ name) => name.toLowerCase().startsWith(text.toLowerCase()),
      () => true,
    ];
    const rank = (/** @type {string[]} */ names) => tests.findIndex((test) => names.some(test));
    fitting.sort((a, b) => rank(a) - rank(b));
    const choice = (/** @type {string[]} */ [symbol, name, brief], /** @type {number} */ n) => {
      const choose = () => {
        this.state.navigate({ function: symbol });
        this.done();
      };
      return button(name.length > 40 ? brief : name, `${name}\n${symbol}`, choose, n ? "" : "ml-current");
    };
    this.choices.replaceChildren(
      ...(fitting.length ? fitting.slice(0, 300).map(choice) : [notice("No function matches.")]),
    );
    this.choices.hidden = false;
  }

  showName() {
    if (this.picker.matches(":focus")) return;
    const [symbol, name, brief] = this.functions.find(([each]) => each === this.state.function) ?? [
      this.state.function,
    ];
    Object.assign(this.picker, { value: brief ?? symbol, title: name ?? symbol });
  }

  draw(scrolls = true) {
    const { state } = this;
    this.showName();
    if (!state.loaded) this.unchanged.hidden = true;
    const { remarks } = state.onDemand;
    const isAnswered = Boolean(remarks?.bySteps);
    const isNone = isAnswered && state.ready && !this.placesWithRemarks().length;
    this.remarks.hidden = !state.ready || (isAnswered && state.shows.remarks && !isNone);
    this.remarks.disabled = isNone && state.shows.remarks;
    this.remarks.textContent = this.remarks.disabled
      ? "No remarks"
      : remarks && !isAnswered
        ? (remarks.error ?? "Asking LLVM…")
        : "Show remarks";
    const { why } = state.onDemand;
    this.why.hidden = !state.ready || Boolean(why?.steps);
    this.why.textContent = why && !why.error ? "Asking why…" : "Ask why";
    if (!state.loaded) {
      this.drawnFor = "";
      return this.passes.replaceChildren();
    }
    const key = JSON.stringify([
      state.function,
      state.pipeline.version,
      state.search && [state.search, state.pane],
      state.shows,
      state.parts.version,
      Object.values(state.onDemand).map(Object.keys),
    ]);
    const row = () => this.passes.querySelector(`[data-step="${CSS.escape(keyOf(state.position))}"]`);
    if (key !== this.drawnFor || !row()) this.rebuild();
    this.drawnFor = key;
    this.passes.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const current = row();
    current?.setAttribute("aria-current", "step");
    if (current && scrolls) scrollWithin(this.passes, current);
  }

  toggleIrPasses() {
    const { state } = this;
    if (state.onDemand.ir_steps?.error) delete state.onDemand.ir_steps;
    if (state.onDemand.ir_steps) state.toggle("irPasses");
    else state.askOnDemand("ir_steps");
  }

  askWhy() {
    const { state } = this;
    state.go(state.place, "why");
    state.askWhyOfAll();
  }

  toggleRemarks() {
    const { state } = this;
    if (state.onDemand.remarks?.error) delete state.onDemand.remarks;
    if (state.onDemand.remarks || !state.shows.remarks) state.toggle("remarks");
    return state.askOnDemand("remarks");
  }

  placesWithRemarks() {
    const { state } = this;
    return [...state.ir.places, ...state.pipeline.steps.keys()].filter((place) => remarksAt(state, place).length);
  }

  /** If the pass on screen has none, go to the next that has. */
  async showRemarks() {
    const { state } = this;
    const { place, loaded } = state;
    await this.toggleRemarks();
    if (state.loaded !== loaded || state.place !== place || state.pass?.messages) return;
    const places = this.placesWithRemarks();
    if (places.length && !places.includes(place)) state.go(places.find((each) => each > place) ?? places[0]);
  }

  /** @param {number} n @param {PassData} step @param {[string, number][]} counts @param {number} largest @param {(Node | false)[]} tags */
  row(n, step, counts, largest, tags = []) {
    const total = totalOf(counts);
    const bar = el("span", "ml-size");
    for (const [change, count] of counts) {
      const part = el("span", `ml-${change}`);
      part.style.width = `${Math.max(2, (44 * Math.sqrt(Math.min(1, total / largest)) * count) / total)}px`;
      bar.append(part);
    }
    const hint = `${step.title}\n${counts.map(([change, count]) => `${SIGNS[change]}${count} ${change}`).join("  ") || (step.summary ?? "")}`;
    const row = button(
      "",
      hint,
      () => this.state.go(n),
      `${n < 0 ? "ml-ir-pass" : "ml-pass"}${step.changed ? "" : " ml-no-change"}`,
    );
    const hasRemarks = step.messages || remarksAt(this.state, n).length > 0;
    const mark = hasRemarks && Object.assign(el("span", "ml-has-remarks"), { title: "LLVM said something here" });
    const decisions = this.state.decisionsAt(n);
    if (decisions.length) row.title += `\nDecisions: ${describeDecisions(decisions)}`;
    const [verdict, count] = Object.entries(countDecisions(decisions)).at(-1) ?? [];
    const unchanged = verdict ? `${VERDICTS[verdict]} ${count}` : "";
    const amount = el("span", "ml-total", total ? String(total) : step.changed ? changeInAWord(step) : unchanged);
    row.append(...[el("span", "ml-name", stepLabel(step)), ...tags, mark, bar, amount].flatMap((each) => each || []));
    row.dataset.step = String(n);
    return row;
  }

  /** @param {number} largest */
  irPassRows(largest) {
    const { state } = this;
    const [answer, steps] = [state.onDemand.ir_steps, state.irSteps];
    if ((state.ready && !state.pipeline.data.ir) || (answer?.steps && !steps.length)) return [];
    const isOpen = Boolean(answer) && state.shows.irPasses;
    const head = button("Before selection", "The backend's IR passes (b)", () => this.toggleIrPasses(), "ml-group");
    head.ariaExpanded = String(isOpen);
    const rows = state.listedIrPasses().map((n) => {
      const step = steps[steps.length + n];
      return this.row(n, step, nonzero(step.counts ?? {}), largest);
    });
    const why = answer?.error ?? (answer?.steps ? (state.search ? "" : "No IR pass changed it.") : "Asking LLVM…");
    return [head, ...(isOpen && !rows.length && why ? [el("div", "ml-list-note", why)] : rows)];
  }

  rebuild() {
    const { state } = this;
    const { pipeline } = state;
    const listed = state.ready ? [...new Set([...state.listed(), state.step])].sort((a, b) => a - b) : [];
    const counts = listed.map((n) => nonzero(pipeline.counts(n, state.visible)));
    const largest = Math.max(1, ...counts.map(totalOf));
    const { scrollTop } = this.passes;
    this.passes.replaceChildren(...this.irPassRows(largest));
    const { unfinished } = pipeline.data;
    if (!state.ready && unfinished)
      this.passes.append(
        el("h4", "", "Did not finish"),
        this.row(0, unfinished, [], 1, [el("span", "ml-tag ml-error", "✕ failed")]),
      );
    listed.forEach((n, k) => {
      const step = pipeline.steps[n];
      if (step.phase !== pipeline.steps[listed[k - 1]]?.phase) this.passes.append(el("h4", "", step.phase));
      const errors = (/** @type {Side} */ side) =>
        Object.values(pipeline.data.snapshots[step[side]].problems).filter((p) => p[0] === "error").length;
      const tags = [
        step.python && el("span", "ml-tag", "Python"),
        pipeline.canDraw(n) && errors("after") > errors("before") && el("span", "ml-tag ml-error", "! error"),
      ];
      this.passes.append(this.row(n, step, counts[k], largest, tags));
      if (state.parts.unfolding[n]?.isFinished) this.passes.append(...partRows(state, n, this.done));
    });
    if (pipeline.data.failure)
      this.passes.append(el("div", "ml-failure ml-error", `✕ ${pipeline.data.failure.headline}`));
    const last = Math.max(0, pipeline.steps.length - 1);
    if (state.parts.unfolding[last]?.isFinished === false) this.passes.append(...partRows(state, last, this.done));
    this.passes.scrollTop = scrollTop;
    const early = state.shows.irPasses ? state.irSteps : [];
    const idle = [...early, ...pipeline.steps.filter((step) => step.shown)].filter((step) => !step.changed).length;
    this.unchanged.hidden = !idle || pipeline.steps.length === 1;
    this.unchanged.textContent = `${state.shows.unchanged ? "Hide" : "Show"} ${idle} unchanged`;
  }
}
