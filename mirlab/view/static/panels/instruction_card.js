import { operandIndexes, pointOf } from "../code.js";
import { el } from "../dom.js";
import { fetchStep } from "../model/fetching.js";

const HOVER_DELAY = 350;
const MOST_OPERANDS = 12;
const MOST_LINES = 6;
const CODE_ROW = ":is([data-line], .ml-assembly [data-position])";

/** What an operand beyond the declared ones is for. @param {string[]} tokens */
function extraRole(tokens) {
  if (tokens[0] === "fimplicit-def ") return "also written";
  if (tokens[0] === "fimplicit ") return "also read";
  return tokens[0][0] === "k" ? "the registers that the call leaves alone" : "";
}

/** A card that says what an instruction and its operands mean. */
export class InstructionCard {
  /** @param {State} state @param {HTMLElement} stage */
  constructor(state, stage) {
    this.state = state;
    this.stage = stage;
    this.element = el("div", "ml-card");
    this.element.role = "tooltip";
    this.element.hidden = true;
    this.turn = 0;
    stage.addEventListener("pointerover", ({ target }) => {
      this.hide();
      const { turn } = this;
      if (target instanceof HTMLElement && target.matches(`${CODE_ROW} > :is(span, mark)`))
        setTimeout(() => turn === this.turn && this.show(target), HOVER_DELAY);
    });
    for (const event of ["pointerleave", "pointerdown", "wheel"])
      stage.addEventListener(event, () => this.hide(), { passive: true });
  }

  hide() {
    this.turn++;
    this.element.hidden = true;
  }

  /** For the selection, else for the first instruction on screen. */
  toggle() {
    if (!this.element.hidden) return this.hide();
    const { top } = this.stage.getBoundingClientRect();
    const spans = [`${CODE_ROW}.ml-selected > .to`, `${CODE_ROW} > .ml-selected`, `${CODE_ROW} > .to`].flatMap(
      (selector) => /** @type {HTMLElement[]} */ ([...this.stage.querySelectorAll(selector)]),
    );
    const first = spans.find((span) => span.getBoundingClientRect().top > top);
    if (first) this.show(first);
  }

  /** @param {HTMLElement} span One token of an instruction. */
  async show(span) {
    const { state, element, turn } = this;
    const meanings = await state.ask("meanings", state.function).catch(() => null);
    if (!meanings || turn !== this.turn || !span.isConnected) return;
    const [point, position] = [pointOf(state, span), Number(span.parentElement?.dataset.position)];
    const step = Math.max(0, point - 1);
    if (!state.pipeline.has(step)) await fetchStep(state, step);
    const assembly = await this.assemblyOf(meanings, point, position);
    if (turn !== this.turn || !span.isConnected) return;
    const line = state.pipeline.at(point).lines[position];
    const origin = el("p", "ml-origin");
    element.replaceChildren(...this.parts(meanings, line, Number(span.dataset.operand), assembly, origin));
    this.place(span);
    // This may take another compile, so the card does not wait for it.
    const ir = await this.irOf(point, position);
    if (!ir || turn !== this.turn || !span.isConnected) return;
    origin.append("It was selected for the IR ", el("span", "ml-code", ir));
    this.place(span);
  }

  /** The lines of assembly that an instruction ends as. @param {Meanings} meanings @param {number} point @param {number} position */
  async assemblyOf({ expanded }, point, position) {
    const { state } = this;
    const { pipeline } = state;
    let positions = [position];
    for (let step = point; step < pipeline.steps.length; step++) {
      if (!pipeline.steps[step].changed) continue;
      if (!expanded) return [];
      const { forward } = pipeline.links(step);
      positions = positions.flatMap((p) => expanded[step]?.[p] ?? [forward[p]]).filter((p) => p >= 0);
    }
    /** @type {{text?: string, sources?: Record<number, [number]>}} */
    const { text = "", sources = {} } = await state.ask("assembly", state.function).catch(() => ({}));
    const lines = text.split("\n");
    return Object.entries(sources).flatMap(([n, [p]]) =>
      positions.includes(p) ? [lines[Number(n)].trim().replace(/\s+/g, " ")] : [],
    );
  }

  /** The IR instruction that LLVM gives as its origin, if any. @param {number} point @param {number} position */
  async irOf(point, position) {
    const { state } = this;
    const { pipeline } = state;
    const selected = pipeline.track(point, position).positions[1];
    if (!pipeline.data.ir || selected < 0) return "";
    const { lines, caveat } = await state.ask("selection", state.function).catch(() => ({}));
    const text = caveat ? "" : (pipeline.data.ir.split("\n")[lines?.[selected] - 1] ?? "");
    return text.replace(/, ![\w.]+ !\d+/g, "").trim();
  }

  /** @param {HTMLElement} span */
  place(span) {
    const { element } = this;
    element.hidden = false;
    const [frame, anchor] = [this.stage.parentElement ?? this.stage, span].map((node) => node.getBoundingClientRect());
    const fitsBelow = anchor.bottom + element.offsetHeight + 6 < frame.bottom;
    const top = fitsBelow ? anchor.bottom + 4 : anchor.top - element.offsetHeight - 4;
    element.style.left = "0";
    element.style.top = `${Math.max(0, top - frame.top)}px`;
    element.style.left = `${Math.max(8, Math.min(anchor.left - frame.left, frame.width - element.offsetWidth - 8))}px`;
  }

  /**
   * @param {Meanings} meanings @param {number} line @param {number} pointed The operand under the pointer.
   * @param {string[]} assembly @param {HTMLElement} origin
   */
  parts({ opcodes, classes, printed }, line, pointed, assembly, origin) {
    const tokens = this.state.pipeline.tokens(line).filter((token) => this.state.showsToken(token));
    const name = tokens.find((token) => token[0] === "o")?.slice(1) ?? "";
    const { form, about, roles } = opcodes[name];
    const notes = this.state.pipeline.data.notes[line];
    const spelled = Object.entries(notes ?? {}).reduce(
      (text, [n, [code]]) => text.replace(`‹${roles[Number(n)]?.[0]}›`, code),
      form,
    );
    const decoded = printed[line]?.operands ?? {};
    /** @type {string[][]} */
    const operands = [];
    operandIndexes(tokens).forEach((operand, n) => {
      if (operand >= 0) operands[operand] = [...(operands[operand] ?? []), tokens[n]];
    });
    const rows = operands.flatMap((own, n) => {
      if (n >= MOST_OPERANDS && n !== pointed) return [];
      const [role, demanded] = own[0].startsWith("fimplicit") ? [""] : (roles[n] ?? [""]);
      const constraint = own.includes("f$noreg") ? ": none" : demanded ? ` (${demanded})` : "";
      const purpose = notes?.[n] ? `condition ${notes[n].join(": ")}` : role ? role + constraint : extraRole(own);
      const isShared = Object.values(decoded).filter((text) => text === decoded[n]).length > 1;
      const printing = decoded[n] && `printed as ${isShared ? "part of " : ""}${decoded[n]}`;
      const words = printing && /^input \d+$/.test(role) ? printing : [purpose, printing].filter(Boolean).join(", ");
      const current = n === pointed ? "ml-current" : "";
      const code = own.map((token) => el("span", `t${token[0]}`, token.slice(1)));
      return [el("span", `ml-code ${current}`, ...code), el("span", current, words)];
    });
    const written = operands[pointed]?.find((token) => token.startsWith("c:"))?.match(/:(\w+)/)?.[1];
    const regClass = written ?? roles[pointed]?.[1] ?? "";
    const more = assembly.length > MOST_LINES ? [`and ${assembly.length - MOST_LINES} more lines`] : [];
    const shown = [...assembly.slice(0, MOST_LINES), ...more].map((text) => el("div", "ml-code", text));
    const isQuoted = assembly.some((text) => text.split(" ")[0] === spelled.split(" ")[0]);
    return [
      el("div", "ml-code", el("span", "to", name), spelled && !isQuoted ? `  ${spelled}` : ""),
      shown.length ? el("div", "ml-written", el("span", "", "In the assembly:"), el("div", "", ...shown)) : "",
      origin,
      el("p", "", about),
      el("div", "ml-operands", ...rows),
      printed[line] && !shown.length
        ? el("p", "", "With these numbers, the assembly has ", el("span", "ml-code", printed[line].line))
        : "",
      Object.hasOwn(classes, regClass) ? el("p", "", el("span", "tc ml-code", regClass), ` ${classes[regClass]}`) : "",
    ];
  }
}
