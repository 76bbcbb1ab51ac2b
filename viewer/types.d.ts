// The JSON that src/page writes. Numbers called fn, file, site and process index other tables.

type Category = "own" | "package" | "stdlib" | "native" | "jit" | "kernel" | "marker";
type Activity = "running" | "gc" | "gil" | "ready" | "waiting" | "sampled" | "suspended";
type Verdict = "same" | "grew" | "shrank" | "noise" | "too-few";
type Column = Uint8Array | Uint32Array | Float64Array;

interface Unit {
  name: string;
  nanoseconds: number | null;
}

interface Home {
  file: number;
  category: Category;
  isLibrary: boolean;
  package: string;
  library: string;
}

interface SampleState {
  activity: Activity;
  wait: string;
  modes: string[];
}

interface ThreadEntry {
  size: number;
  process: number | null;
  tid: string;
  name: string;
  isMain: boolean;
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
  evidence: "exact" | "sampled" | "measured";
  gate: string[];
  qualityBefore: string[];
  qualityAfter: string[];
  total: Change;
  noise: { quanta: [number, number]; deviations: number } | null;
  functions: FunctionChange[];
}

interface Finding {
  kind: string;
  title: string;
  sentences: string[];
  columns: string[];
  labelTitle: string;
  rows: { fn: number; name: string; place: string; cells: string[]; details: string[] }[];
}

interface Header {
  title: string;
  unit: Unit;
  warnings: string[];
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
  isFiltered?: boolean;
  periodNs?: number | null;
  durationNs?: number | null;
  startUnixNs?: number | null;
  fromNs?: number | null;
  toNs?: number | null;
  stepNs?: number;
  quality?: string[];
  findings?: Finding[];
  modes?: string[];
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
