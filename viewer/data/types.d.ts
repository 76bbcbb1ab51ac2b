// The JSON that src/present/page writes. Numbers called fn, file, site and process index other tables.

type Category = "own" | "package" | "stdlib" | "native" | "jit" | "kernel" | "marker";
type Activity = "running" | "gc" | "gil" | "ready" | "waiting" | "sampled" | "suspended";
type Verdict = "same" | "grew" | "shrank" | "noise" | "too-few";
type Pair = [before: number, after: number];
type Column = Uint8Array | Uint32Array | Float64Array;

interface Unit {
  notation: "duration" | "percent" | "bytes" | "count" | "taskTime"; // the last is set by Spelling
  scale: number; // from a weight to what the notation takes, which for a duration is nanoseconds
  noun: string; // follows an amount, if the notation does not say what it is of
  isSampleCount: boolean;
}

interface Mode {
  name: string;
  label: string;
  totalLabel: string;
  isOfTasks: boolean; // its samples overlap in time
}

// What waits are blamed on: a frame, or else an excuse.
interface WaitPlace {
  wait: string;
  cause: string; // what to call it
  frame: number;
  excuse: string;
}

interface Home {
  file: number;
  category: Category;
  isLibrary: boolean;
  meaning: string; // of a marker of CPU time, which has no place
  package: string;
  library: string;
}

interface SampleState {
  activity: Activity;
  isWaiting: boolean;
  isOfTask: boolean; // of task time, which is never added to that of threads
  wait: string;
  modes: string[];
}

interface ThreadEntry {
  size: number;
  process: number | null;
  tid: string;
  name: string;
  isMain: boolean;
  isIdle: boolean;
  isFromBooks: boolean; // no thread, but CPU time that only the kernel told of
}

interface ProcessEntry {
  pid: number;
  command: string;
  python: string;
  peakBytes: number | null;
  memory: [timeNs: number, bytes: number][];
}

interface SourceEntry {
  file: number;
  isNewer: boolean;
  lines: (string | null)[];
}

interface FunctionCost {
  fn: number;
  self: number;
  total: number;
  calls: number | null;
}

interface CallGraph {
  total: number;
  functions: FunctionCost[];
  edges: { site: number; callee: number; total: number; calls: number | null }[];
  lines: { fn: number; file: number; line: number; self: number; total: number | null }[];
}

interface Change {
  before: number;
  after: number;
  verdict: Verdict;
}

interface FunctionChange {
  fn: number;
  self: Change;
  total: Change;
}

interface Comparison {
  sentence: string;
  isEstimate: boolean; // even in its table
  modeTitles: [before: string, after: string]; // empty for all the time of threads
  evidence: "exact" | "sampled" | "measured";
  gate: string[];
  qualityBefore: string[];
  qualityAfter: string[];
  total: Change;
  noise: { quanta: Pair; usualQuanta: Pair; unseen: Pair; deviations: number } | null;
  functions: FunctionChange[];
}

interface FindingRow {
  fn: number;
  name: string;
  place: string;
  code: string;
  callee: string;
  cells: string[];
  details: string[];
}

interface Finding {
  kind: string;
  title: string;
  headline: string; // empty if it is minor
  leads: boolean;
  sentences: string[];
  columns: string[];
  labelTitle: string;
  rows: FindingRow[];
}

// The first screen of a report on all that the page holds, in the recorded mode.
interface Answer {
  total: string;
  leftOut: string;
  entries: Finding | null;
  entryFunctions: number[];
  lines: Finding | null;
}

interface HeapEntry {
  stepNs: number;
  lastNs: number;
  held: number;
  heldNs: number | null;
  opensIn?: string;
  quality: Record<string, string[]>; // by mode
}

interface Header {
  title: string;
  unit: Unit;
  modes: Mode[]; // the recorded one first
  warnings: string[];
  filters: string[]; // what was left out before the page was made
  isEstimate: boolean;
  functions: [name: string, home: number, line: number][];
  homes: Home[];
  files: { path: string; short: string }[];
  opcodeNames: Record<string, string | null>;
  columns: { name: string; length: number; width: number; isReal: boolean }[];

  // A comparison has this, and nothing below it.
  comparison?: Comparison;

  format?: string;
  hasTimes?: boolean;
  periodNs?: number | null;
  durationNs?: number | null;
  startUnixNs?: number | null;
  fromNs?: number | null;
  toNs?: number | null;
  stepNs?: number;
  quality?: string[];
  findings?: Finding[];
  answer?: Answer;
  heap?: HeapEntry;
  waitPlaces?: WaitPlace[];
  states?: SampleState[];
  threads?: ThreadEntry[];
  processes?: ProcessEntry[];
  tasks?: string[];
  wantsSource?: boolean;
  sources?: SourceEntry[];
  graph?: CallGraph;
}

// A part of the page. Only those that show are drawn.
interface View {
  element: HTMLElement;
  draw(): void;
  focus?(): void;
}
