import { el } from "./dom.js";
import { fitsBlock, matchesSearch } from "./model/search.js";

/** @type {Record<string, string>} */
export const SIGNS = { added: "+", removed: "−", modified: "~", moved: "↕" };

/** An instruction's coloured tokens. @param {State} state @param {number} line @param {number[]} marked Their indexes. */
export function codeSpans(state, line, marked = []) {
  const { hits, pipeline } = state;
  const tokens = pipeline.tokens(line);
  const notes = pipeline.data.notes[line];
  const operands = operandIndexes(tokens);
  return tokens.map((token, index) => {
    const [kind, text, operand] = [token[0], token.slice(1), operands[index]];
    if (kind === "_") return text;
    if (!state.showsToken(token)) return "";
    const span = el(marked.includes(index) ? "mark" : "span", `t${kind}`, text);
    if (operand >= 0) span.dataset.operand = String(operand);
    if (kind === "v" || kind === "p" || text.startsWith("%stack.")) span.dataset.register = text;
    if (kind === "n" && notes?.[operand]) span.dataset.note = notes[operand][0];
    if (hits.size && "ovpsb".includes(kind) && matchesSearch(state, text)) span.classList.add("ml-hit");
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

/** What is wrong with an instruction after this step, if anything. @param {State} state @param {number} position */
export function problemAt(state, position) {
  const { pipeline, step } = state;
  const { failure } = pipeline.data;
  if (failure?.position === position && step === failure.step)
    return ["error", "The compiler's error is about this instruction."];
  return state.snapshot().problems[position];
}

/** A line of code behind the sign of its change, or a blank if it has no parts. @param {string} change @param {(Node | string)[]} parts */
export function codeCell(change, parts, sign = SIGNS[change] ?? " ") {
  if (!parts.length) return el("div", "ml-cell ml-empty");
  return el("div", `ml-cell ml-${change || "same"}`, el("i", "", sign), ...parts);
}

/** One instruction, marked with what the current step did to it. @param {State} state @param {Side} side @param {number} position */
export function instructionCell(state, side, position, spelledOut = true) {
  const { pipeline, step } = state;
  const line = state.snapshot(side).lines[position];
  const change = state.isFirstMir ? "" : pipeline.change(step, side, position, state.visible);
  const marked = change ? pipeline.changedTokens(step, side, position) : [];
  const problem = side === "after" && problemAt(state, position);
  const bar = pipeline.data.bundled[line] && spelledOut ? "│ " : "";
  const cell = codeCell(change, [bar, ...codeSpans(state, line, marked)], problem && !spelledOut ? "!" : undefined);
  Object.assign(cell.dataset, { side, position, line });
  if (problem) {
    cell.classList.add(`ml-has-${problem[0]}`);
    cell.title = problem[1];
    if (spelledOut) cell.append(el("div", `ml-problem ml-${problem[0]}`, problem[1]));
  }
  return cell;
}

/** @param {BlockData} block @param {string[]} changes */
export function blockHead(block, changes = []) {
  const tags = changes.map((change) => el("em", "", change));
  const head = el("div", "ml-head", el("b", "", block.label), ...tags, ` ${block.details}`);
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
  const { value } = state;
  for (const node of root.querySelectorAll(".ml-selected")) node.classList.remove("ml-selected");
  if (!state.picked) return;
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
      : state.positionAt(point) === position;
    if (isChosen) node.classList.add("ml-selected");
  }
}

/** Whether an instruction is the selected one, or names the selected register. @param {State} state @param {Side} side @returns {(position: number) => boolean} */
export function selectionTest(state, side) {
  const positions = new Set(state.value?.positions(state.point(side)) ?? [state.selected(side)]);
  return (position) => position >= 0 && positions.has(position);
}

/** Whether an instruction has a word that fits the search, or starts a block that does. @param {State} state @param {Side} side @param {number} position */
export function isHit(state, side, position) {
  const { pipeline, hits } = state;
  if (!state.search || position < 0) return false;
  const { lines, blocks, owners } = state.snapshot(side);
  const owner = owners[position];
  if (fitsBlock(state, blocks[owner])) {
    let first = state.snapshot(side).starts[owner];
    while (first < position && !state.showsInstruction(side, first)) first++;
    if (first === position) return true;
  }
  return pipeline.data.lines[lines[position]].some((word) => hits.has(word));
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
