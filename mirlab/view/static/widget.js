import { Explorer } from "./app.js";

/** @param {{model: any, el: HTMLElement}} view */
function render({ model, el: container }) {
  /** @type {Map<string, {resolve: (bytes: BufferSource) => void, reject: (error: Error) => void}>} */
  const waiting = new Map();
  let publishing = false;
  const shared = () => ({
    function: model.get("function"),
    step: model.get("step"),
    pane: model.get("pane"),
    selection: model.get("selection"),
  });
  const explorer = new Explorer({
    initial: shared(),
    held: model.get("_held"),
    fetch: (request) =>
      new Promise((resolve, reject) => {
        const id = Math.random().toString(36);
        waiting.set(id, { resolve, reject });
        model.send({ id, request });
      }),
    publish(values) {
      publishing = true;
      for (const [name, value] of Object.entries(values)) model.set(name, value);
      publishing = false;
      model.save_changes();
    },
  });
  const { state } = explorer;

  model.on(
    "msg:custom",
    (/** @type {{id: string, error?: string}} */ message, /** @type {BufferSource[]} */ buffers) => {
      if (message.error) waiting.get(message.id)?.reject(new Error(message.error));
      else waiting.get(message.id)?.resolve(buffers[0]);
      waiting.delete(message.id);
    },
  );
  /** @param {string} name @param {(value: any) => void} react */
  const follow = (name, react) =>
    model.on(`change:${name}`, () => {
      if (!publishing) react(model.get(name));
    });
  follow("function", (name) => name !== state.function && state.open(name, shared));
  follow("pane", (pane) => {
    state.pane = pane;
    state.changed("all");
  });
  follow("step", (step) => {
    if (!state.ready) return;
    state.step = step;
    // An instruction's index differs from step to step, so Python has to hear the new one.
    if (state.trail) state.commit("all");
    else state.changed("all");
  });
  follow("selection", (selection) => {
    if (!state.ready) return;
    state.step = model.get("step");
    state.adopt(selection);
    explorer.draw("all").then(() => explorer.pane.reveal?.());
  });

  container.append(explorer.element);
  explorer.start(shared);
}

export default { render };
