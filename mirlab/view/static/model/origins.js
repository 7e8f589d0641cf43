// One selection on both sides of instruction selection: a statement of IR, and the instruction that it became.

/** Carry the selection across, in whichever direction it has yet to go. @param {State} state */
export function joinTracks(state) {
  const { ir, picked } = state;
  if (!picked || !state.isPickedInIr) {
    state.irTrack = ir.track(0, ir.lines.indexOf(state.irLine ?? -1));
    return;
  }
  state.irTrack = ir.track(picked[1], Number(picked[0]));
  const { irLine } = state;
  const first = Object.entries(state.onDemand.selection?.lines ?? {}).find(([, line]) => line === irLine);
  state.track = first ? state.pipeline.track(1, Number(first[0])) : null;
}

/** The links take a compile, so they are asked for once a selection needs them. @param {State} state */
export async function askOrigins(state) {
  const isNeeded = state.isPickedInIr || (state.irStep && state.track);
  if (isNeeded && state.ready && !state.onDemand.selection) await state.askOnDemand("selection");
}

/** Select what a line of the selector's IR became, or the line itself if it became nothing. @param {State} state @param {number} line */
export async function selectIrLine(state, line) {
  const { loaded } = state;
  await state.askOnDemand("selection");
  const first = Object.entries(state.onDemand.selection?.lines ?? {}).find(([, each]) => each === line);
  if (!first) await state.askOnDemand("ir_steps");
  if (state.loaded !== loaded) return;
  if (state.irLine === line) state.select(null);
  else if (first) state.select(Number(first[0]), 1);
  else state.select(state.ir.lines.indexOf(line), 0);
}
