import { operandIndexes } from "../code.js";
import { el } from "../dom.js";

const HOVER_DELAY = 350;
const MOST_OPERANDS = 12;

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
      if (target instanceof HTMLElement && target.matches("[data-line] > :is(span, mark)"))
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
    const spans = ["[data-line].ml-selected > .to", "[data-line] > .ml-selected", "[data-line] > .to"].flatMap(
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
    const line = Number(span.parentElement?.dataset.line);
    element.replaceChildren(...this.parts(meanings, line, Number(span.dataset.operand)));
    element.hidden = false;
    const [frame, anchor] = [this.stage.parentElement ?? this.stage, span].map((node) => node.getBoundingClientRect());
    const fitsBelow = anchor.bottom + element.offsetHeight + 6 < frame.bottom;
    const top = fitsBelow ? anchor.bottom + 4 : anchor.top - element.offsetHeight - 4;
    element.style.left = "0";
    element.style.top = `${Math.max(0, top - frame.top)}px`;
    element.style.left = `${Math.max(8, Math.min(anchor.left - frame.left, frame.width - element.offsetWidth - 8))}px`;
  }

  /** @param {Meanings} meanings @param {number} line @param {number} pointed The operand under the pointer. */
  parts({ opcodes, classes, printed }, line, pointed) {
    const tokens = this.state.pipeline.tokens(line).filter((token) => this.state.showsToken(token));
    const name = tokens.find((token) => token[0] === "o")?.slice(1) ?? "";
    const { form, about, roles } = opcodes[name];
    const notes = this.state.pipeline.data.notes[line];
    const spelled = Object.entries(notes ?? {}).reduce(
      (text, [n, [code]]) => text.replace(`‹${roles[Number(n)]?.[0]}›`, code),
      form,
    );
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
      const decoded = printed[line]?.operands[n];
      const words = [purpose, decoded && `printed as ${decoded}`].filter(Boolean).join(", ");
      const current = n === pointed ? "ml-current" : "";
      const code = own.map((token) => el("span", `t${token[0]}`, token.slice(1)));
      return [el("span", `ml-code ${current}`, ...code), el("span", current, words)];
    });
    const written = operands[pointed]?.find((token) => token.startsWith("c:"))?.match(/:(\w+)/)?.[1];
    const regClass = written ?? roles[pointed]?.[1] ?? "";
    return [
      el("div", "ml-code", el("span", "to", name), spelled && `  ${spelled}`),
      el("p", "", about),
      el("div", "ml-operands", ...rows),
      printed[line]
        ? el("p", "", "With these numbers, the assembly has ", el("span", "ml-code", printed[line].line))
        : "",
      Object.hasOwn(classes, regClass) ? el("p", "", el("span", "tc ml-code", regClass), ` ${classes[regClass]}`) : "",
    ];
  }
}
