import { button, el } from "../dom.js";
import { SCROLLERS } from "../scroll.js";

/** The room that the zoom buttons take at the foot of a graph. */
const BUTTONS_HEIGHT = 28;

/** A surface to pan and zoom, with an overview to move by. */
export class Viewport {
  /** @param {() => void} moved */
  constructor(moved) {
    this.moved = moved;
    this.world = el("div", "ml-world");
    this.overview = el("canvas", "ml-overview");
    this.element = el("div", "ml-viewport", this.world, this.overview);
    this.x = this.y = 0;
    this.scale = 1;
    this.size = { width: 1, height: 1 };
    this.listen();
    new ResizeObserver(() => this.apply()).observe(this.element);
    SCROLLERS.set(this.element, this);
  }

  /** The point of the world in the middle of the screen, and the scale in thousandths. */
  get scrolled() {
    const [left, top, width, height] = this.window;
    return [left + width / 2, top + height / 2, this.scale * 1000];
  }

  set scrolled([x, y, scale]) {
    if (!(scale > 0)) return;
    this.scale = scale / 1000;
    this.x = this.element.clientWidth / 2 - x * this.scale;
    this.y = this.element.clientHeight / 2 - y * this.scale;
    this.apply();
  }

  listen() {
    this.element.addEventListener("pointerdown", (down) => {
      const onOverview = down.target === this.overview;
      let last = down;
      let dragging = false;
      const move = (/** @type {PointerEvent} */ event) => {
        if (onOverview) {
          const box = this.overview.getBoundingClientRect();
          this.centre(
            ((event.clientX - box.left) / box.width) * this.size.width,
            ((event.clientY - box.top) / box.height) * this.size.height,
          );
        } else if (dragging || Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4) {
          // Capturing only now leaves a plain click to the instruction under it.
          if (!dragging) this.element.setPointerCapture(down.pointerId);
          dragging = true;
          this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
          last = event;
        }
      };
      if (onOverview) move(down);
      window.addEventListener("pointermove", move);
      window.addEventListener("pointerup", () => window.removeEventListener("pointermove", move), { once: true });
    });
    const wheel = (/** @type {WheelEvent} */ event) => {
      const zooming = event.ctrlKey || event.metaKey;
      if (!zooming && (this.overview.hidden || !this.element.closest(".ml:focus-within"))) return;
      event.preventDefault();
      const box = this.element.getBoundingClientRect();
      if (zooming) this.zoom(Math.exp(-event.deltaY / 400), event.clientX - box.left, event.clientY - box.top);
      else this.pan(-event.deltaX, -event.deltaY);
    };
    this.element.addEventListener("wheel", wheel, { passive: false });
  }

  /** The part of the world on screen: left, top, width, height. */
  get window() {
    const { x, y, scale, element } = this;
    return [-x / scale, -y / scale, element.clientWidth / scale, element.clientHeight / scale];
  }

  get fittingScale() {
    const { element, size } = this;
    return Math.min(1, (element.clientWidth - 24) / size.width, (element.clientHeight - 24) / size.height);
  }

  /** @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.apply();
  }

  /** @param {number} factor */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const change = Math.min(2.5, Math.max(this.fittingScale / 2, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  /** Without leaving empty space on one side while the other is cut off. @param {number} x @param {number} y */
  centre(x, y) {
    /** @param {number} at @param {number} room @param {number} extent */
    const offset = (at, room, extent) =>
      extent + 24 <= room
        ? (room - extent) / 2
        : Math.min(12, Math.max(room - extent - 12, room / 2 - at * this.scale));
    this.x = offset(x, this.element.clientWidth, this.size.width * this.scale);
    this.y = offset(y, this.element.clientHeight, this.size.height * this.scale);
    this.apply();
  }

  buttons() {
    return [
      button("−", "Zoom out (-)", () => this.key("-")),
      button("+", "Zoom in (+, or Ctrl and the wheel)", () => this.key("+")),
      button("Fit", "Show the whole graph (0)", () => this.key("0")),
    ];
  }

  /** True if the key zooms. @param {string} key */
  key(key) {
    if (key === "0") this.fit();
    else if (["+", "=", "-"].includes(key)) this.zoom(key === "-" ? 0.8 : 1.25);
    else return false;
    return true;
  }

  fit() {
    const { element, size } = this;
    this.scale = Math.min(this.fittingScale, (element.clientHeight - 24 - BUTTONS_HEIGHT) / size.height);
    this.scrolled = [size.width / 2, (size.height + BUTTONS_HEIGHT / this.scale) / 2, this.scale * 1000];
  }

  apply() {
    this.world.style.transform = `translate(${Math.round(this.x)}px, ${Math.round(this.y)}px) scale(${this.scale})`;
    const [left, top, width, height] = this.window;
    this.overview.hidden = left <= 0 && top <= 0 && left + width >= this.size.width && top + height >= this.size.height;
    this.world.style.setProperty("--pixel", `${Math.max(1, 1 / this.scale)}px`);
    this.moved();
    this.element.dispatchEvent(new Event("scroll"));
  }

  /** @param {[number[], boolean][]} boxes Each box, and whether it is highlighted. */
  drawOverview(boxes) {
    const { overview, size } = this;
    const context = overview.getContext("2d");
    if (overview.hidden || !context) return;
    const fit = Math.min(150 / size.width, 190 / size.height);
    overview.width = Math.max(50, size.width * fit);
    overview.height = Math.max(50, size.height * fit);
    const [sx, sy] = [overview.width / size.width, overview.height / size.height];
    const style = getComputedStyle(overview);
    const [plain, changed, accent] = ["--faint", "--modified-ink", "--accent"].map((name) =>
      style.getPropertyValue(name),
    );
    for (const [[x, y, width, height], highlighted] of boxes) {
      context.fillStyle = highlighted ? changed : plain;
      context.fillRect(x * sx, y * sy, Math.max(2, width * sx), Math.max(highlighted ? 2 : 1, height * sy));
    }
    const [left, top, width, height] = this.window;
    context.strokeStyle = accent;
    context.lineWidth = 1.5;
    context.strokeRect(left * sx, top * sy, width * sx, height * sy);
  }
}
