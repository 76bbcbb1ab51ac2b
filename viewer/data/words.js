// Spells numbers and names as the text reports do.

/** @type {Record<Category, string>} */
export const CATEGORY_NAMES = {
  own: "Your code",
  package: "Package",
  stdlib: "Standard library",
  native: "Native",
  jit: "JIT",
  kernel: "Kernel",
  marker: "Marker",
};

/** @type {Record<Activity, string>} */
export const ACTIVITY_NAMES = {
  running: "Running",
  sampled: "Sampled",
  gc: "GC",
  gil: "GIL wait",
  ready: "CPU wait",
  waiting: "Waiting",
  suspended: "Suspended",
};

export const ACTIVITIES = /** @type {Activity[]} */ (Object.keys(ACTIVITY_NAMES));

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * Control characters and direction overrides are spelled out, so that no name can pass for another.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/**
 * "render" of "Template.render" or "ns::render(int)", which says most where there is little room.
 * @param {string} name
 */
export function lastPart(name) {
  return /(?:\.|::)([A-Za-z_<~][\w<>]*)(?:\(.*)?$/.exec(name.slice(0, 500))?.[1] ?? name;
}

/**
 * Three significant digits, in the largest unit that fits.
 * @param {number} value
 * @param {string[]} units each a thousand times the one before
 */
function spellQuantity(value, units) {
  let power = 0;
  while (power + 1 < units.length && Math.abs(value) >= 0.9995 * 1000 ** (power + 1)) power++;
  const number = value / 1000 ** power;
  const digits = Math.abs(number) >= 999.5 ? Math.round(number) : Number(number.toPrecision(3));
  return `${digits} ${units[power]}`;
}

/** @param {number} nanoseconds */
export function spellDuration(nanoseconds) {
  return nanoseconds === 0 ? "0 s" : spellQuantity(nanoseconds, ["ns", "µs", "ms", "s"]);
}

/**
 * A moment, with enough digits to tell it from one `precision` nanoseconds later.
 * @param {number} nanoseconds
 * @param {number} precision
 */
export function spellMoment(nanoseconds, precision) {
  const decimals = Math.ceil(9 - Math.log10(Math.max(precision, 1)) - 1e-9);
  return `${(nanoseconds / 1e9).toFixed(Math.max(decimals, 0))} s`;
}

/** @param {number} bytes */
export function spellBytes(bytes) {
  return spellQuantity(bytes, ["B", "kB", "MB", "GB"]);
}

/**
 * @param {number} count
 * @param {string} [one]
 * @param {string} [several]
 */
export function spellCount(count, one, several = `${one}s`) {
  return GROUPED.format(count) + (one ? ` ${count === 1 ? one : several}` : "");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function spellShare(part, whole) {
  if (part === 0 || whole === 0) return "0%";
  const percent = (100 * part) / whole;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} nanoseconds */
function spellSeconds(nanoseconds) {
  const seconds = nanoseconds / 1e9;
  const size = Math.abs(seconds);
  return size >= 100 ? spellCount(seconds) : seconds.toFixed(size < 1 ? 3 : size < 10 ? 2 : 1);
}

/** @type {Record<Unit["notation"], (value: number) => string>} */
const NOTATIONS = {
  duration: spellDuration,
  taskTime: (value) => `${spellSeconds(value)} task-s`,
  bytes: spellBytes,
  percent: (value) => `${value.toFixed(2)}%`,
  count: (value) =>
    Math.abs(value) < 100 ? String(Number(value.toPrecision(3))) : spellCount(value),
};

/**
 * "1.25 s", "12.50%", or "1,234" where the unit is said elsewhere.
 * @param {Unit} unit
 * @param {number} weight
 */
export function spellNumber(unit, weight) {
  return NOTATIONS[unit.notation](weight * unit.scale);
}

/**
 * @param {Unit} unit
 * @param {number} weight
 */
export function spellAmount(unit, weight) {
  if (unit.notation === "taskTime") return `${spellSeconds(weight * unit.scale)} task-seconds`;
  const number = spellNumber(unit, weight);
  return unit.noun ? `${number} ${printable(unit.noun)}` : number;
}
