import { Explorer } from "./app.js";

const KERNEL_GONE = "The kernel that made this explorer has stopped. Run the cell again.";

/** One model's views, and their line to Python. explorer.py says how the two sides stay in step. */
function widget() {
  /** @type {Set<Explorer>} */
  const views = new Set();
  let mirroring = 0;

  /** @param {{model: any, el: HTMLElement}} view */
  function render({ model, el: container }) {
    /** @type {Map<string, {resolve: (bytes: BufferSource) => void, reject: (error: Error) => void}>} */
    const waiting = new Map();
    let turn = model.get("_turn");
    const lost = () => {
      explorer.alarm.textContent = KERNEL_GONE;
      for (const { reject } of waiting.values()) reject(new Error(KERNEL_GONE));
      waiting.clear();
    };
    /** @param {object} message */
    const send = (message) => {
      try {
        if (explorer.alarm.textContent) lost();
        else model.send(message);
      } catch {
        lost();
      }
    };
    const explorer = new Explorer({
      initial: /** @type {Shared} */ (
        Object.fromEntries(["function", "step", "pane", "selection"].map((name) => [name, model.get(name)]))
      ),
      held: model.get("_held"),
      fetch: (request) =>
        new Promise((resolve, reject) => {
          const id = Math.random().toString(36);
          waiting.set(id, { resolve, reject });
          send({ id, request });
        }),
      publish(shown) {
        send({ turn, shown });
        for (const other of mirroring ? [] : views) {
          if (JSON.stringify(other.state.shared) === JSON.stringify(shown)) continue;
          mirroring++;
          other.obey(shown).finally(() => mirroring--);
        }
      },
    });

    /** @param {{id: string, error?: string, turn: number, order?: Partial<Shared>}} message @param {BufferSource[]} buffers */
    const receive = (message, buffers) => {
      if (message.order) {
        turn = message.turn;
        explorer.obey(message.order);
      } else if (message.error) waiting.get(message.id)?.reject(new Error(message.error));
      else waiting.get(message.id)?.resolve(buffers[0]);
      waiting.delete(message.id);
    };
    model.on("msg:custom", receive);
    // This also fires when a dropped connection comes back.
    model.on("comm_live_update", async () => {
      const { comm_live: isLive } = await model.widget_manager.get_model(model.get("_id"));
      if (isLive) explorer.alarm.textContent = "";
      else lost();
    });

    views.add(explorer);
    container.append(explorer.element);
    explorer.start();
    return () => views.delete(explorer);
  }

  return { render };
}

export default widget;
