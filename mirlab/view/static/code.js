import { el } from "./dom.js";
import { State } from "./state.js";

/** @type {Record<string, string>} */
export const SIGNS = { added: "+", removed: "−", modified: "~", moved: "↕" };

/** @param {State} state @param {number} line */
export function shownTokens(state, line) {
  const { liveness, memory, debug } = state.shows;
  const hidden = (liveness ? "" : "l") + (memory ? "" : "m") + (debug ? "" : "d");
  return state.pipeline.tokens(line).filter((token) => !hidden.includes(token[0]));
}

/** The indexes in `ours` of a longest common subsequence. @param {string[]} ours @param {string[]} theirs */
function sharedTokens(ours, theirs) {
  const width = theirs.length + 1;
  const best = new Uint16Array((ours.length + 1) * width);
  for (let i = ours.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      const gain = ours[i] !== theirs[j] ? 0 : ours[i][0] === "_" ? 1 : 3;
      const [down, right] = [best[(i + 1) * width + j], best[i * width + j + 1]];
      best[i * width + j] = Math.max(down, right, gain && gain + best[(i + 1) * width + j + 1]);
    }
  }
  const kept = new Set();
  for (let i = 0, j = 0; i < ours.length && j < theirs.length; ) {
    if (ours[i] === theirs[j]) {
      kept.add(i++);
      j++;
    } else if (best[(i + 1) * width + j] >= best[i * width + j + 1]) i++;
    else j++;
  }
  return kept;
}

/**
 * An instruction's coloured tokens, with those that `other` lacks marked.
 * @param {State} state @param {number} line @param {string[] | null} other
 */
export function codeSpans(state, line, other = null) {
  const tokens = shownTokens(state, line);
  const kept = other && sharedTokens(tokens, other);
  const { hits, pipeline } = state;
  const notes = pipeline.data.notes[line];
  const operands = operandIndexes(tokens);
  return tokens.map((token, index) => {
    if (token[0] === "_") return token.slice(1);
    const [kind, text, operand] = [token[0], token.slice(1), operands[index]];
    const span = el("span", `t${kind}${kept && !kept.has(index) ? " ml-mark" : ""}`, text);
    if (operand >= 0) span.dataset.operand = String(operand);
    if (kind === "v" || kind === "p" || text.startsWith("%stack.")) span.dataset.register = text;
    if (kind === "n" && notes?.[operand]) span.dataset.note = notes[operand][0];
    if (hits.size && "ovpsb".includes(kind) && state.fits(text)) span.classList.add("ml-hit");
    return span;
  });
}

/** For each token, the operand that it is part of, or -1. Plain tokens part the operands. @param {string[]} tokens */
export function operandIndexes(tokens) {
  const opcode = tokens.findIndex((token) => token[0] === "o");
  const results = tokens.findLastIndex((token, n) => n < opcode && token[0] === "_");
  let parted = 0;
  return tokens.map((token, n) => {
    if (token[0] === "_") parted++;
    if ("_md".includes(token[0]) || (n > results && n <= opcode)) return -1;
    return n < opcode ? parted : parted - 1;
  });
}

/** The same instruction across the step, with blocks numbered as on this side. @param {State} state @param {Side} side @param {number} position */
function counterpart(state, side, position) {
  const { pipeline, step } = state;
  const { forward, backward } = pipeline.links(step);
  const flipped = side === "after";
  const there = pipeline.snapshot(step, flipped ? "before" : "after");
  const here = pipeline.snapshot(step, side);
  return shownTokens(state, there.lines[(flipped ? backward : forward)[position]]).map((token) => {
    if (token[0] !== "b") return token;
    const pair = pipeline.steps[step].diff?.blocks.find(
      (p) => token === `b%bb.${there.blocks[p[flipped ? 0 : 1]]?.number}`,
    );
    return `b%bb.${pair && here.blocks[pair[flipped ? 1 : 0]]?.number}`;
  });
}

/** What is wrong with an instruction after this step, if anything. @param {State} state @param {number} position */
export function problemAt(state, position) {
  const { pipeline, step } = state;
  const { failure } = pipeline.data;
  if (failure?.position === position && step === failure.step)
    return ["error", "The compiler's error is about this instruction."];
  return pipeline.snapshot(step).problems[position];
}

/** One instruction, marked with what the current step did to it. @param {State} state @param {Side} side @param {number} position */
export function instructionCell(state, side, position, spelledOut = true) {
  const { pipeline, step } = state;
  const line = pipeline.snapshot(step, side).lines[position];
  const fresh = pipeline.snapshot(step, "before").blocks.length === 0;
  const change = fresh ? "" : pipeline.change(step, side, position, state.visible);
  const other = change === "modified" || change === "moved" ? counterpart(state, side, position) : null;
  const problem = side === "after" && problemAt(state, position);
  const sign = el("i", "", problem && !spelledOut ? "!" : (SIGNS[change] ?? " "));
  const cell = el("div", `ml-cell ml-${change || "same"}`, sign, pipeline.data.bundled[line] && spelledOut && "│ ");
  cell.append(...codeSpans(state, line, other));
  Object.assign(cell.dataset, { side, position, line });
  if (problem) {
    cell.classList.add(`ml-has-${problem[0]}`);
    cell.title = problem[1];
    if (spelledOut) cell.append(el("div", `ml-problem ml-${problem[0]}`, problem[1]));
  }
  return cell;
}

/** @param {BlockData} block @param {string[]} remarks */
export function blockHead(block, remarks = []) {
  const edges = block.successors.map((n, k) => {
    const chance = block.successors.length > 1 ? block.chances[k] : null;
    return chance === null ? `bb.${n}` : `bb.${n} (${chance}%)`;
  });
  const facts = [
    edges.length && `→ ${edges.join(", ")}`,
    block.liveIns.length && `live in: ${block.liveIns.join(" ")}`,
    block.attributes,
  ];
  const head = el(
    "div",
    "ml-head",
    el("b", "", block.label),
    ...remarks.map((r) => el("em", "", r)),
    ` ${facts.filter(Boolean).join(" · ")}`,
  );
  head.title = head.textContent ?? "";
  return head;
}

/** The point that a node's code is from. @param {State} state @param {Element} node */
export function pointOf(state, node) {
  const { side, point } = /** @type {HTMLElement | null} */ (node.closest("[data-side], [data-point]"))?.dataset ?? {};
  return point ? Number(point) : state.point(/** @type {Side} */ (side));
}

/** Mark the selection wherever it shows under `root`. @param {State} state @param {HTMLElement} root */
export function paintSelection(state, root) {
  const { value, trail } = state;
  for (const node of root.querySelectorAll(".ml-selected")) node.classList.remove("ml-selected");
  if (!value && !trail) return;
  /** @type {NodeListOf<HTMLElement>} */
  const nodes = root.querySelectorAll(value ? "[data-register]" : "[data-position]");
  for (const node of nodes) {
    const { register = "", operand = "-1" } = node.dataset;
    const position = Number(
      /** @type {HTMLElement | null} */ (node.closest("[data-position]"))?.dataset.position ?? -1,
    );
    const point = pointOf(state, node);
    const isChosen = value
      ? value.isIn(point, register, position, Number(operand))
      : trail?.positions[point] === position;
    if (isChosen) node.classList.add("ml-selected");
  }
}

/** Whether an instruction is the selected one, or names the selected register. @param {State} state @param {Side} side @returns {(position: number) => boolean} */
export function selectionTest(state, side) {
  const positions = new Set(state.value?.positions(state.point(side)) ?? [state.selected(side)]);
  return (position) => position >= 0 && positions.has(position);
}

/** Whether an instruction has a word that fits the search. @param {State} state @param {Side} side @param {number} position */
export function isHit(state, side, position) {
  const { pipeline, hits } = state;
  if (!hits.size || position < 0) return false;
  return pipeline.data.lines[pipeline.snapshot(state.step, side).lines[position]].some((word) => hits.has(word));
}

/** A line of IR, or of assembly if `word` is given to draw its operands' words. @param {string} text @param {(word: string) => Node | string} [word] */
export function textLine(text, word) {
  const isAssembly = Boolean(word);
  const row = el("div", "ml-text");
  const comment = isAssembly ? /(?:^|\s)(?:#|\/\/|;|@)(?:\s|DEBUG_).*/ : /;.*|, !(?:dbg|tbaa|llvm\.loop) .*/;
  const at = text.search(comment);
  const code = at < 0 ? text : text.slice(0, at);
  if (/^\S+:/.test(code)) row.append(el("b", "", code));
  else if (isAssembly && /^\s*\./.test(code)) row.append(el("span", "tf", code));
  else {
    const [, lead, opcode, rest] = /^(\s*(?:%\S+ = )?)([\w.]*)(.*)$/.exec(code) ?? ["", code, "", ""];
    const draw = word ?? ((name) => el("span", "tv", name));
    const words = (/** @type {string} */ part) =>
      part.split(word ? /([%$]?\w+)/ : /(%[\w.]+)/).map((piece, k) => (k % 2 ? draw(piece) : piece));
    row.append(...words(lead), el("span", "to", opcode), ...words(rest));
  }
  row.append(el("span", "tf", at < 0 ? " " : text.slice(at)));
  return row;
}
