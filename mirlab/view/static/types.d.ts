// What answers.py and payload.py send, and what the front end's modules pass to each other.

type State = import("./model/state.js").State;
type Pipeline = import("./model/history.js").Pipeline;
type Value = import("./model/value.js").Value;
/** Each pane's name, title and class. bundle.py writes it from the list in answers.py. */
declare const PANES: [string, string, new (state: State) => Pane][];

type Query = (string | number)[];
/** "list" is the list of passes and what tells of progress, and leaves the pane alone. So does "fold", which the user asked for. */
type Redraw = "all" | "selection" | "list" | "fold";
/** The names that lead to a part of a step: a block, a stage and a rewrite's number from 1, or only such a number. */
type PartPath = (string | number)[];
/** A row of the list: a step, which below zero is an IR pass, and a path within it. */
type Position = [number, ...PartPath];
type Side = "before" | "after";

interface BlockData {
  number: number;
  label: string;
  details: string;
  /** By the number of a successor. */
  edgeLabels: Record<number, string>;
  lines: number[];
}

interface SnapshotData {
  blocks: number[];
  /** How many of the blocks are there. The rest are stubs, in a fragment. */
  present: number;
  /** This and the rest are missing until a step of the snapshot is to be drawn. */
  depths: number[];
  layoutGroup: number;
  /** For each block, its box in the group's layout. */
  boxes: number[];
  boxNotes: string[];
  problems: Record<number, [string, string]>;
  frame: string[];
}

interface PassData {
  name: string;
  run: number;
  title: string;
  explanation: string;
  note: string;
  changed: boolean;
  summary: string;
  messages: string;
}

interface IrStepData extends PassData {
  /** Indexes into `states`. */
  before: number;
  after: number;
  counts?: Record<string, number>;
  /** One of `=~+-` for each row of the diff. */
  signs?: string;
  marks?: Record<number, IrRow["marks"]>;
}

/** See ir_passes.py. */
interface IrData {
  steps?: IrStepData[];
  texts?: string[];
  /** Each statement's index in `texts`, less that of the one before. `lines` has such differences too. */
  states?: number[][];
  lines?: number[];
  places?: [string, number][];
  /** By state, each statement's index in `places`, or -1. */
  placed?: number[][];
  sources?: Code["sources"];
}

/** A statement's position on each side of an IR pass, or -1. */
interface IrRow {
  before: number;
  after: number;
  change: string;
  /** On each side, the start and end of each token that differs. */
  marks?: number[][][];
}

/** `edits` counts instructions by their aspects. */
interface Tally {
  added?: number;
  removed?: number;
  edits?: Record<number, number>;
}

interface Decision {
  decision: "done" | "declined" | null;
  reason: string;
  detail: string;
  evidence: string;
  /** An index into its pass's `said`. */
  said: number;
  side?: Side;
  /** Of an instruction, or of a statement of the IR before its pass. Without it, the decision is about `block` or the function. */
  position?: number;
  block?: number | null;
  /** One that LLVM named and that was not found in the code. */
  instruction?: string | null;
}

/** The first lines of what a pass printed under -debug, and how many more there are. */
interface DebugText {
  text: string;
  cut: number;
}

/** Why one pass did what it did. */
interface Reasons {
  note: string;
  /** If not, `note` says why. */
  isKnown: boolean;
  hasText: boolean;
  decisions: Decision[];
  said: string[];
  /** Only in a report. */
  kept?: DebugText;
}

/** The answers that cost another compile, or that few will look at. */
interface OnDemand {
  ir_steps?: { error?: string } & IrData;
  remarks?: {
    error?: string;
    bySteps?: Record<number, [string, string][]>;
    /** By the name of an IR pass. */
    early?: Record<string, [string, string][]>;
    printer?: [string, string][];
  };
  /** By place, the passes that have anything to say. `note` says why there is no source of reasons. */
  why?: { error?: string; note?: string; steps?: Record<number, Reasons> };
  selection?: { error?: string; lines?: Record<number, number>; caveat?: string };
}

interface StepData extends PassData {
  phase: string;
  python: boolean;
  shown: boolean;
  before: number;
  after: number;
  /** In a large function this arrives later, with the summary. */
  tally?: Tally;
  debugTally?: Tally;
  /** What changed other than instructions. */
  structure?: string;
  /** Of one of several runs of an allocator, whether it had work to do. */
  allocates?: boolean;
  /** Missing until the step's code has arrived. */
  diff?: null | {
    links: [number, number, number][];
    aspects: Record<number, number>;
    /** By position, where an instruction leads and what happened to it, if the links alone do not tell. */
    onward: Record<number, [number, string]>;
    back: Record<number, [number, string]>;
  };
  /** Missing until the step is to be drawn. */
  marks?: null | {
    changedTokens: Record<number, [number[], number[]]>;
    blocks: [number, number, string[]][];
    boxChanges: Record<number, string>;
  };
}

interface Outline {
  name: string;
  ir: string | null;
  fallback: string | null;
  compile: string | null;
  caution: string | null;
  failure: null | { headline: string; message: string; position: number | null; step: number };
  steps: StepData[];
  /** The pass that the compiler stopped in, if it left no dump. */
  unfinished: PassData | null;
  /** The request for each table that describes the target. It starts with the table's name. */
  targetTables: string[][];
  /** By step, the passes that have parts. One that did not finish is under the last that did. */
  unfolding: Record<number, { name: string; hasDags: boolean; isFinished: boolean }>;
  part?: Part | null;
}

/** More of each table in `Code`, by number, and more about some steps. */
type Part = Code & { steps: Record<number, Partial<StepData>> };
type HistoryData = Outline & Code;

interface Code {
  words: string[];
  lines: number[][];
  places: ([string, number] | null)[];
  bundled: boolean[];
  /** By line and operand, the name and meaning of a condition. */
  notes: Record<number, Record<number, [string, string]>>;
  /** Two physical registers alias when they share a unit. */
  units: Record<string, number[]>;
  sources: Record<string, Record<number, string>>;
  blocks: BlockData[];
  snapshots: SnapshotData[];
}

interface Snapshot extends Omit<SnapshotData, "blocks"> {
  blocks: BlockData[];
  starts: number[];
  lines: number[];
  owners: number[];
}

interface Links {
  forward: Int32Array;
  backward: Int32Array;
  aspects: Record<number, number>;
}

/** A register, and the position and index of one operand that names it, or -1 for all. */
type Holder = [string, number, number];
/** By step, from a vreg or from "position.operand" to its holders after the step. See explain/values.py. */
type Moves = Record<number, Record<string, Holder[]>>;
/** A register or a position, and the point at which it was selected. Up to point 0, a position is in the IR. */
type Picked = [string | number, number];

interface Meanings {
  opcodes: Record<string, { form: string; about: string; roles: [string, string | null][] }>;
  classes: Record<string, string>;
  /** By line: assembly with the same opcode and numbers, and the part of it that an operand stands for. */
  printed: Record<number, { line: string; operands: Record<number, string> }>;
  /** By step and position: what a pseudo became. Null for a function that arrives in parts. */
  expanded: Record<number, Record<number, number[]>> | null;
}

/** An instruction's position at each point, or -1, and the point at which it was selected. */
interface Track {
  positions: Int32Array;
  start: number;
}

/** Its name, types, opcode, operands and whole line. An operand has its words, and a kind unless it is a leaf. */
type DagNode = [string, string, string, [string, string?][], string];

/** Its lines are indexes into its block's `nodes`, or under GlobalISel the text of instructions. */
interface Rewrite {
  label: string;
  kind: string;
  action: string;
  evidence: string;
  block?: number | null;
  before: (number | string)[];
  after: (number | string)[];
  created?: number[];
  said?: DebugText;
}

interface DagStage {
  name: string;
  nodes: number[];
  /** Those of the stage before that this one lacks. */
  gone: number[];
  /** By name, how a node changed and a note on it. */
  marks: Record<string, [string, string]>;
  heirs: Record<string, string>;
  counts: Record<string, number>;
  summary: string;
  unread: string[];
  rewrites: Rewrite[];
}

interface DagBlock {
  name: string;
  number: number;
  label: string | null;
  irLine: number | null;
  stages: DagStage[];
  nodes: DagNode[];
}

/** What a step unfolds into. See parts.py. */
interface StepParts {
  error?: string;
  blocks?: DagBlock[];
  about?: Record<string, string>;
  rewrites?: Rewrite[];
}

/** By block and node, a position or a line of IR with its evidence. `lines` has them stage by stage, or once for all. */
interface NodeLinks {
  caveat?: string;
  positions?: Record<string, Record<string, [number, string]>>;
  lines?: Record<string, Record<string, [number, string]>[]>;
}

/** A node as one step shows it: how it changed, or "context", and a note. */
interface ShownNode {
  node: DagNode;
  change: string;
  note: string;
}

interface LayoutData {
  width: number;
  height: number;
  boxes: Record<number, [number, number, number, number]>;
  /** From, to, whether it leads back, its start, its end, and its SVG path. */
  edges: [number, number, boolean, [number, number], [number, number], string][];
}

/** A register or a node by its name, or an instruction by its position. */
type Selected = string | number | null;
type Settings = typeof import("./model/view.js").SETTINGS;
type Switches = typeof import("./model/view.js").SWITCHES;

/** All that the user has chosen. See model/view.js. */
interface View extends Settings, Switches {
  function: string;
  /** A pass's name and run. Python may give an index. */
  step: number | [string, number];
  part: PartPath;
  pane: string;
  /** Without a point, it is selected after `step`. */
  selection: Picked | Selected;
  search: string;
  asked: (keyof OnDemand)[];
}

/** The view as Python's attributes of these names read it. */
interface Shared {
  function: string;
  /** An index, or an IR pass's name and run. */
  step: number | [string, number];
  part: PartPath;
  pane: string;
  selection: Selected;
}

interface Host {
  initial: View;
  /** Answers that came with the page, in base64. */
  held: Record<string, string>;
  fetch(query: Query): Promise<BufferSource>;
  publish(view: View): void;
}

interface Stops {
  places: number[];
  current: number;
  visit(place: number): void;
}

interface Pane {
  element: HTMLElement;
  show(): Promise<void> | void;
  /** Where n and p stop: at the search's hits, else at changes. */
  stops?: Stops;
  /** True if the pane used the key. */
  key?(key: string): boolean;
  /** Bring the selection into view. */
  reveal?(): void;
  /** The selection has changed. */
  selected?(): void;
}
