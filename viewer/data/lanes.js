// Gives each sample of a thread the stretch of time that it stands for.

import { ACTIVITIES } from "./words.js";

const NEARBY = 32; // samples

/** @typedef {{ sample: Uint32Array, start: Float64Array, stop: Float64Array }} Lane */

/**
 * The first stretch that ends after `time`.
 * @param {Lane} lane
 * @param {number} time
 */
function firstAfter({ stop }, time) {
  let low = 0;
  for (let high = stop.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (stop[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * A sample that weighs many periods is placed only roughly, so it covers a neighbour on one side
 * and leaves a gap on the other. This spends the nearest overlaps on a gap.
 * @param {number} gap
 * @param {number[]} overlaps
 * @param {number} place
 * @returns {boolean} whether they were enough
 */
function makeUpFor(gap, overlaps, place) {
  let left = gap;
  for (let distance = 1; distance <= NEARBY && left > 0; distance++) {
    for (const near of [place - distance, place + distance]) {
      const spent = Math.min(overlaps[near] ?? 0, left);
      if (spent > 0) overlaps[near] -= spent;
      left -= spent;
    }
  }
  return left <= 0;
}

export class Lanes {
  /** @type {Lane[]} */
  #lanes = [];

  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    // A task's time runs beside that of its thread, so lanes show only the recorded mode.
    const [mode] = profile.modes;
    this.isShown = profile.samples.statesIn({ mode, ofTasks: mode === profile.taskMode });
    this.activityOf = profile.samples.states.map(({ activity }) => ACTIVITIES.indexOf(activity));
  }

  /** @param {number} thread */
  lane(thread) {
    return (this.#lanes[thread] ??= this.#build(this.profile.samples.threads[thread]));
  }

  /** @param {import("./samples.js").Thread} thread */
  #build({ first, end }) {
    const { samples, unit, header } = this.profile;
    const { time, duration, weight, state, step } = samples;
    const all = new Uint32Array(end - first);
    let size = 0;
    for (let i = first; i < end; i++) if (this.isShown[state[i]]) all[size++] = i;
    const sample = all.subarray(0, size);
    const start = new Float64Array(size);
    const stop = new Float64Array(size);
    /** @param {number} i */
    const lengthOf = (i) =>
      unit.notation === "duration"
        ? weight[i] * unit.scale
        : duration[i] + (header.periodNs ?? step);

    // Samples of one step share it.
    const firsts = /** @type {number[]} */ ([]);
    const lengths = /** @type {number[]} */ ([]);
    for (let i = 0; i < size; i++) {
      if (i === 0 || time[sample[i]] !== time[sample[i - 1]]) {
        firsts.push(i);
        lengths.push(0);
      }
      lengths[lengths.length - 1] += lengthOf(sample[i]);
    }
    const times = firsts.map((i) => time[sample[i]]);
    const rooms = times.map((at, group) => (times[group + 1] ?? Infinity) - at);
    const overlaps = rooms.map((room, group) => Math.max(lengths[group] - room, 0));

    // Ticks are jittered, so a short gap is closed, and so is one that overlaps nearby make up for.
    // Any other is a time that nobody saw, and stays empty.
    firsts.forEach((from, group) => {
      const [room, length] = [rooms[group], lengths[group]];
      const period = lengthOf(sample[from]) / samples.moments(sample[from]);
      const isClosed = length > 0 && makeUpFor(room - length - 1.5 * period, overlaps, group);
      const stretch = isClosed ? room / length : 1;
      for (let i = from, at = times[group]; i < (firsts[group + 1] ?? size); i++) {
        start[i] = at;
        stop[i] = at += lengthOf(sample[i]) * stretch;
      }
    });
    return { sample, start, stop };
  }

  /**
   * @param {number} thread
   * @param {number} time
   * @returns {number} -1 if there is none
   */
  sampleAt(thread, time) {
    const lane = this.lane(thread);
    const i = firstAfter(lane, time);
    return lane.start[i] <= time ? lane.sample[i] : -1;
  }

  /**
   * Cuts a time range into slices.
   * @param {number} thread
   * @param {[number, number]} range
   * @param {number} slices
   * @returns {Float32Array} for each slice, the share of it that each activity took
   */
  activities(thread, [from, to], slices) {
    const lane = this.lane(thread);
    const { state } = this.profile.samples;
    const shares = new Float32Array(slices * ACTIVITIES.length);
    const scale = slices / (to - from);
    for (let i = firstAfter(lane, from); i < lane.start.length && lane.start[i] < to; i++) {
      const activity = this.activityOf[state[lane.sample[i]]];
      const left = Math.max((lane.start[i] - from) * scale, 0);
      const right = Math.min((lane.stop[i] - from) * scale, slices);
      for (let slice = Math.floor(left); slice < right; slice++) {
        const share = Math.min(right, slice + 1) - Math.max(left, slice);
        shares[slice * ACTIVITIES.length + activity] += share;
      }
    }
    return shares;
  }
}
