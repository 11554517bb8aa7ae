// Reads a check's points from the frames that report/trends.py packs.

import { DAY } from "../words.js";

/** A frame may hold points of the runs this long before it, which were joined into it. */
const LONGEST_SPAN = 2 * DAY;
const ABSENT = " ";

const inflated = new WeakMap();

function inflate(frame) {
  if (!inflated.has(frame)) {
    const text = atob(frame[2]);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
    inflated.set(frame, new Response(stream).arrayBuffer());
  }
  return inflated.get(frame);
}

async function pointIn(frame, slot) {
  const [time, columns] = frame;
  const buffer = await inflate(frame);
  const slots = buffer.byteLength / (8 * columns + 1);
  const letter = new Uint8Array(buffer, slots * 8 * columns)[slot];
  const status = letter ? String.fromCharCode(letter) : ABSENT;
  if (status === ABSENT) return null;
  const stored = new Float64Array(buffer, slot * 8 * columns, columns);
  const [value, limit, low, high, load, runTime] = Array.from({ length: 6 }, (_, column) =>
    Number.isFinite(stored[column]) ? stored[column] : null,
  );
  return { time: runTime ?? time, status, value, limit, low, high, load };
}

/** Oldest first. Only the frames that can have one between the two times are inflated. */
export async function pointsOf(check, from, to) {
  const frames = check.unit.frames.filter(([time]) => from <= time && time <= to + LONGEST_SPAN);
  const points = await Promise.all(frames.map((frame) => pointIn(frame, check.slot)));
  return points.filter((point) => point && from <= point.time && point.time <= to);
}
