import { Explorer } from "./app.js";

const held = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
const offline = new Explorer({
  initial: { function: held.function, step: held.step, pane: "diff", selection: null },
  fetch: async (query) => Uint8Array.from(atob(held.answers[JSON.stringify(query)]), (c) => c.charCodeAt(0)),
  publish() {},
});
document.body.append(offline.element);
offline.focus();
offline.start(() => ({ step: held.step }));
