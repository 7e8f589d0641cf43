import { button, el } from "../dom.js";
import { describeDecisions } from "../model/reasons.js";
import { stepLabel } from "./sidebar.js";

/** What stands above the panes: the step, what it did, and any warning. @param {State} state @param {() => void} stepBack */
export function headerParts(state, stepBack) {
  const { failure, fallback, compile, caution } = state.loaded?.data ?? {};
  const inside = state.parts.heading();
  const step = inside ?? state.pass;
  const count = state.loaded?.steps.length ?? 0;
  const arrows = [-1, 1].map((way) =>
    button(way < 0 ? "‹" : "›", way < 0 ? "Previous pass (↑)" : "Next pass (↓)", () =>
      way < 0 ? stepBack() : state.walk(1),
    ),
  );
  const origin = Object.assign(el("div", "ml-command", compile), { title: compile ?? "" });
  const number = inside?.number ?? (state.irStep ? "Before selection" : count ? `${state.step + 1} of ${count}` : "");
  const position = el("span", "ml-step-number", number);
  const summary = step?.summary && el("b", "ml-summary", `Here: ${step.summary}.`);
  const decided = !inside && state.pane !== "why" && describeDecisions(state.decisionsAt(state.place));
  const why =
    decided && button(`Why? ${decided}`, "Show the decisions (6)", () => state.go(state.place, "why"), "ml-why-link");
  const owner = inside ? undefined : state.parts.unfolding[state.place];
  const enter = () => state.parts.enter(state.place);
  const words = owner && (owner.hasDags ? "Open the DAGs" : "Open the rewrites");
  const open = words && button(words, `Step through ${owner.name} (d)`, enter, "ml-why-link");
  const isSelection = state.loaded?.steps[state.place]?.phase === "Instruction selection";
  const warning = (/** @type {string} */ text) => el("div", "ml-banner ml-warning", text);
  const parts = [
    origin,
    caution && warning(caution),
    step &&
      el(
        "div",
        "ml-title",
        ...arrows,
        el("h3", "", stepLabel(step)),
        el("span", "ml-status", step.title),
        owner?.isFinished && open,
        position,
      ),
    inside
      ? Object.assign(el("p", "ml-one-line", summary, " ", inside.explanation), { title: inside.explanation })
      : step && step.name !== "input" && el("p", "", step.explanation && `${step.explanation} `, summary, why),
    step?.note && warning(step.note),
    fallback && isSelection && warning(`GlobalISel fell back to SelectionDAG: ${fallback}`),
    failure &&
      state.place >= failure.step &&
      el(
        "div",
        "ml-banner ml-error",
        el("b", "", `✕ ${failure.headline}`),
        owner && !owner.isFinished && open,
        !inside && el("pre", "", failure.message),
      ),
  ];
  return parts.flatMap((part) => (part ? [part] : []));
}
