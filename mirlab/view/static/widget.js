import { Explorer } from "./app.js";
import { button, el } from "./dom.js";
import { readView } from "./model/view.js";

const KERNEL_GONE = "The kernel that made this explorer has stopped. Run the cell again.";
const STOPPED = "Stopped. Choose it again to go on.";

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
    const progress = el("span");
    const stop = button("Stop", "Stop what the kernel is doing for this explorer", () => {
      send({ stop: [...waiting.keys()] });
      giveUp(STOPPED);
      explorer.focus();
    });
    /** The style sheet delays it, so quick answers show nothing. */
    const showBusy = (words = "") => {
      progress.textContent = words ? `Working: ${words}` : "Working…";
      explorer.busy.classList.toggle("ml-waiting", waiting.size > 0);
    };
    /** @param {string} why */
    const giveUp = (why) => {
      for (const { reject } of waiting.values()) reject(new Error(why));
      waiting.clear();
      showBusy();
    };
    const lost = () => {
      explorer.kernelError.textContent = KERNEL_GONE;
      giveUp(KERNEL_GONE);
    };
    /** @param {object} message */
    const send = (message) => {
      try {
        if (explorer.kernelError.textContent) lost();
        else model.send(message);
      } catch {
        lost();
      }
    };
    const explorer = new Explorer({
      initial: model.get("view"),
      held: model.get("_held"),
      fetch: (request) =>
        new Promise((resolve, reject) => {
          const id = Math.random().toString(36);
          waiting.set(id, { resolve, reject });
          if (waiting.size === 1) showBusy();
          send({ id, request });
        }),
      publish(view) {
        // The notebook is saved from the model, which a busy kernel would leave behind.
        model.set("view", view);
        send({ turn, shown: { ...explorer.state.shared, view } });
        // The others differ in size, so each scrolls by itself.
        const shown = { ...view, scroll: "" };
        for (const other of mirroring ? [] : views) {
          if (JSON.stringify({ ...readView(other.state), scroll: "" }) === JSON.stringify(shown)) continue;
          mirroring++;
          other.navigate(shown).finally(() => mirroring--);
        }
      },
    });

    /** @param {{id: string, error?: string, progress?: string, turn: number, order?: Partial<View>}} message @param {BufferSource[]} buffers */
    const receive = (message, buffers) => {
      if (message.progress) return waiting.has(message.id) && showBusy(message.progress);
      if (message.order) {
        turn = message.turn;
        explorer.navigate(message.order);
      } else if (message.error) waiting.get(message.id)?.reject(new Error(message.error));
      else waiting.get(message.id)?.resolve(buffers[0]);
      // The next of a series is asked for within moments, and the notice stays up for it.
      if (waiting.delete(message.id)) setTimeout(showBusy, 300);
    };
    model.on("msg:custom", receive);
    // This also fires when a dropped connection comes back.
    model.on("comm_live_update", async () => {
      const { comm_live: isLive } = await model.widget_manager.get_model(model.get("_id"));
      if (isLive) explorer.kernelError.textContent = "";
      else lost();
    });

    explorer.busy.append(progress, stop);
    views.add(explorer);
    container.append(explorer.element);
    explorer.start();
    return () => views.delete(explorer);
  }

  return { render };
}

export default widget;
