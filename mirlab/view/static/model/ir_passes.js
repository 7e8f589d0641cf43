/** @type {Record<string, string>} The signs of ir_passes.py. */
const IR_CHANGES = { "=": "", "~": "modified", "+": "added", "-": "removed" };
/** @type {Record<string, string>} */
const IR_EVENTS = { modified: "rewritten", added: "created", removed: "erased" };

/** @param {number[]} differences */
function runningSums(differences) {
  let sum = 0;
  return differences.map((each) => {
    sum += each;
    return sum;
  });
}

/**
 * The passes before selection. Their places and points count back from zero, so that point 0 is the IR that the
 * selector was given. A position at such a point is the index of a statement.
 */
export class IrPasses {
  /** @param {IrData} data */
  constructor({ steps = [], texts = [], states = [], places = [], placed = [], sources = {}, lines = [] } = {}) {
    this.steps = steps;
    this.states = states.map((state) => runningSums(state).map((n) => texts[n]));
    this.placed = placed.map((state) => state.map((n) => places[n]));
    this.sources = sources;
    /** For each statement at point 0, its line in the history's `ir`. */
    this.lines = runningSums(lines);
    /** @type {Map<number, IrRow[]>} */
    this.paired = new Map();
  }

  /** @param {number} place */
  step(place) {
    return this.steps[this.steps.length + place];
  }

  get places() {
    return this.steps.map((_, n) => n - this.steps.length);
  }

  /** @param {number} point */
  stateAt(point) {
    return point < 0 ? this.step(point)?.before : this.step(-1)?.after;
  }

  /** @param {number} point */
  statements(point) {
    return this.states[this.stateAt(point)] ?? [];
  }

  /** Each statement's file and line, where that is known. @param {number} point */
  sourceLines(point) {
    return this.placed[this.stateAt(point)] ?? [];
  }

  /** @param {number} place */
  rows(place) {
    const { signs = "=".repeat(this.statements(place).length), marks = {}, before, after } = this.step(place);
    const key = before + after;
    let [a, b] = [0, 0];
    const rows =
      this.paired.get(key) ??
      [...signs].map((sign, n) => ({
        before: sign === "+" ? -1 : a++,
        after: sign === "-" ? -1 : b++,
        change: IR_CHANGES[sign],
        marks: marks[n],
      }));
    this.paired.set(key, rows);
    return rows;
  }

  /** By place, the row of one statement, in each pass that has it. @param {number} point @param {number} position */
  track(point, position) {
    /** @type {Map<number, IrRow>} */
    const track = new Map();
    /** @param {number[]} places @param {Side} near @param {Side} far */
    const follow = (places, near, far) => {
      let at = position;
      for (const place of places) {
        const row = at >= 0 && this.rows(place).find((each) => each[near] === at);
        if (!row) return;
        track.set(place, row);
        at = row[far];
      }
    };
    follow(this.places.filter((place) => place < point).reverse(), "after", "before");
    follow(
      this.places.filter((place) => place >= point),
      "before",
      "after",
    );
    return track;
  }

  /** The passes that touched a statement, and how. @param {Map<number, IrRow>} track @returns {[number, string][]} */
  events(track) {
    return this.places.flatMap((place) => {
      const event = IR_EVENTS[track.get(place)?.change ?? ""];
      return event ? [/** @type {[number, string]} */ ([place, event])] : [];
    });
  }

  /** Whether either side of a row passes a test. @param {number} place @param {IrRow} row @param {(text: string) => boolean} test */
  fits(place, { before, after }, test) {
    return [this.statements(place)[before], this.statements(place + 1)[after]].some((text) => text && test(text));
  }

  /** Whether a pass changed a statement that passes a test. @param {number} place @param {(text: string) => boolean} test */
  touches(place, test) {
    return this.step(place).changed && this.rows(place).some((row) => row.change && this.fits(place, row, test));
  }
}
