import { Explorer } from "./app.js";
import { linkOf, viewOf } from "./model/view.js";

const held = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
const opening = { function: held.function, step: held.step };

/** What the address asks for. */
function linked() {
  return viewOf(location.hash, opening);
}

/** Back returns to the last place, and passes over scrolling, typing and switches. @param {View} view */
function stopOf({ function: name, step, part, pane, selection, table }) {
  return JSON.stringify([name, step, part, pane, selection, table]);
}

/** Whether the address is being followed, which must add nothing to the browser's history. */
let following = true;
const offline = new Explorer({
  initial: linked(),
  held: held.answers,
  fetch: () => Promise.reject(new Error("This report does not hold that.")),
  publish(view) {
    document.title = `${view.function} · mirlab`;
    const isSameStop = following || stopOf(view) === stopOf(linked());
    if (linkOf(view) !== location.hash) history[isSameStop ? "replaceState" : "pushState"](null, "", linkOf(view));
  },
});

/** @param {() => Promise<void>} go */
async function followLink(go) {
  following = true;
  await go();
  following = false;
}

document.body.append(offline.element);
offline.focus();
addEventListener("hashchange", () => followLink(() => offline.navigate(linked())));
followLink(() => offline.start());
