// Selecting a register, an instruction, a statement of IR or a node of a DAG.
import { fillIn } from "./fetching.js";
import { joinTracks } from "./origins.js";
import { Value } from "./value.js";

/** @param {State} state @param {Shared["selection"]} selection @param {number} wanted A point. */
export function pick(state, selection, wanted) {
  const { pipeline } = state;
  // No register is in the IR, so one that is chosen there is taken as selection made it.
  const point = Math.min(
    typeof selection === "string" && wanted <= 0 && state.irStep ? 1 : wanted,
    pipeline.steps.length,
  );
  const isNode = typeof selection === "string" && !/^[%$]/.test(selection);
  state.node = isNode && state.part.length ? selection : null;
  const isStatement = typeof selection === "number" && point <= 0 && selection in state.ir.statements(point);
  if (isNode || isStatement || !state.ready) {
    const picked = state.node || isStatement ? [selection, point] : null;
    Object.assign(state, { value: null, track: null, picked });
    joinTracks(state);
    if (isStatement) fillIn(state);
    return;
  }
  const isInstruction = typeof selection === "number" && point >= 0 && selection in pipeline.at(point).lines;
  state.value = typeof selection === "string" ? new Value(pipeline, selection, point) : null;
  state.track = isInstruction ? pipeline.track(point, selection) : null;
  state.picked = selection !== null && (state.value || state.track || !pipeline.isComplete) ? [selection, point] : null;
  joinTracks(state);
  if (state.isScanning) fillIn(state);
  else if (state.value?.isFollowed) followValue(state, state.value, point);
}

/**
 * Until Python has said where values move, or if it cannot, a vreg is followed by its name.
 * @param {State} state @param {Value} value @param {number} point
 */
export async function followValue(state, value, point) {
  const answer = await state.ask("moves", state.function).catch(() => null);
  if (!answer || state.value !== value) return;
  state.value = new Value(state.pipeline, value.name, point, answer.moves);
  state.changed(state.isWherePicked || state.value.nameAt(state.point()) === value.name ? "selection" : "all");
  state.publish();
}
