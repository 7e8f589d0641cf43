import { button, el } from "../dom.js";
import { keyOf } from "../model/parts.js";

/** @param {State} state @param {() => void} done Gives the keyboard back to the explorer. */
function blockChooser({ parts, search }, done) {
  const chooser = el("select", "ml-block-chooser");
  chooser.title = chooser.ariaLabel = "Block (, and .)";
  for (const block of parts.blocks) {
    const size = Math.max(...block.stages.map((stage) => stage.nodes.length));
    const words = [block.name, block.label, `· ${size} nodes`, search && parts.hasHit(block) && "· found"];
    chooser.add(new Option(words.filter(Boolean).join(" "), block.name, false, block === parts.block));
  }
  chooser.addEventListener("change", () => {
    done();
    parts.choose(parts.blocks[chooser.selectedIndex]);
  });
  return chooser;
}

/** A stage or a rewrite. @param {State} state @param {Position} position */
function partRow(state, position) {
  const { parts } = state;
  const { stage, rewrite } = parts.at(position) ?? {};
  const hint = rewrite ? `${rewrite.label}\n${rewrite.action}` : `${stage?.name}\n${stage?.summary}`;
  const row = button("", hint, () => state.goTo(position), "ml-part");
  row.dataset.step = keyOf(position);
  if (rewrite || !stage) {
    row.classList.add("ml-rewrite");
    row.append(el("span", "ml-total", String(position.at(-1))), el("span", "ml-name", rewrite?.label));
    return row;
  }
  const changes = Object.values(stage.counts).reduce((total, count) => total + count, 0);
  const hasFailed = Object.values(stage.marks).some(([how]) => how === "unselected");
  row.classList.toggle("ml-no-change", Boolean(stage.summary) && !changes && !hasFailed);
  row.append(el("span", "ml-name", stage.name), el("span", "ml-total", hasFailed ? "✕" : changes > 0 && `${changes}`));
  const count = stage.rewrites.length;
  const fold = button(
    "",
    `Its ${count} rewrite${count === 1 ? "" : "s"} (d)`,
    () => parts.toggle(position),
    "ml-group",
  );
  Object.assign(fold, {
    ariaLabel: fold.title,
    ariaExpanded: String(parts.open.has(keyOf(position))),
    disabled: !count,
  });
  return el("div", "ml-stage-row", fold, row);
}

/** What stands under a step that unfolds. @param {State} state @param {number} step @param {() => void} done */
export function partRows(state, step, done) {
  const { parts } = state;
  const { name, hasDags } = parts.unfolding[step];
  const isOpen = parts.open.has(keyOf([step]));
  const toggle = () => parts.toggle([step]);
  const head = button(hasDags ? "DAG stages" : "Rewrites", `Inside ${name} (d)`, toggle, "ml-group ml-parts-head");
  head.ariaExpanded = String(isOpen);
  if (!isOpen) return [head];
  const answer = parts.answers[step];
  const note = answer ? (answer.error ?? (answer.rewrites?.length === 0 && "It reported none.")) : "Asking LLVM…";
  if (note) return [head, el("div", "ml-list-note", note.replaceAll("`", ""))];
  const chooser = hasDags && parts.blocks.length > 1 ? [blockChooser(state, done)] : [];
  return [head, ...chooser, ...parts.listed(step).map((position) => partRow(state, position))];
}
