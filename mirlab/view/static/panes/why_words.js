import { el } from "../dom.js";
import { matchesSearch } from "../model/search.js";

const NAME = /(%?\bbb\.\d+|%(?:fixed-)?stack\.\d+|[%$](?!ir[.-])\w+)/;
const IR_NAME = /(%\w+(?:\.\w+)*)/;
/** The selector's text also has IR values, which look like vregs. These are the two ways it writes a vreg. */
const BEFORE_VREG = /Register:\w+ $/;
const AFTER_VREG = /^:[a-z_]/;

/** Draws a sentence or a line of LLVM's, with a link for each register and block that this step's code has. */
export class Words {
  /** @param {State} state @param {(side: Side, block: number) => void} showBlock */
  constructor(state, showBlock) {
    this.state = state;
    this.showBlock = showBlock;
  }

  /** @param {string} text @param {Side} side The side on which to look first. */
  linked(text, side) {
    const { state } = this;
    const pieces = text.split(state.irStep ? IR_NAME : NAME);
    return pieces.map((piece, k) => {
      if (k % 2 === 0) return piece;
      if (!state.irStep && /^%?bb\./.test(piece)) return this.block(piece, side);
      const mayBeIr = piece[0] === "%" && !BEFORE_VREG.test(pieces[k - 1]) && !AFTER_VREG.test(pieces[k + 1]);
      const span = el("span", piece[0] === "$" ? "tp" : "tv", piece);
      if (!state.irStep && !(state.isFirstMir && mayBeIr)) this.makeSelectable(span, piece, side);
      if (state.search && matchesSearch(state, piece)) span.classList.add("ml-hit");
      return span;
    });
  }

  /** What stands between backticks is code. @param {string} text @param {Side} side */
  sentence(text, side) {
    return text.split("`").flatMap((part, k) => {
      const nodes = this.linked(part, side);
      return k % 2 ? [el("span", "ml-code", ...nodes)] : nodes;
    });
  }

  /** @param {HTMLElement} span @param {string} name @param {Side} first */
  makeSelectable(span, name, first) {
    const { state } = this;
    const { pipeline } = state;
    const side = bothSides(first).find((each) => pipeline.namesAt(state.point(each)).has(name));
    if (side || Object.hasOwn(pipeline.data.units, name))
      Object.assign(span.dataset, { register: name, side: side ?? first });
    else span.title = "Not in the code before or after this pass";
  }

  /** @param {string} name @param {Side} first */
  block(name, first) {
    const number = Number(name.split(".")[1]);
    const side = bothSides(first).find((each) => this.state.snapshot(each).blocks.some((b) => b.number === number));
    if (!side) return name;
    // A button could not be selected and wrapped with the text around it.
    const link = Object.assign(el("span", "tb ml-block-link", name), { title: `Go to this block, ${side} the pass` });
    link.addEventListener("click", () => this.showBlock(side, number));
    return link;
  }
}

/** @param {Side} first @returns {Side[]} */
function bothSides(first) {
  return first === "before" ? ["before", "after"] : ["after", "before"];
}
