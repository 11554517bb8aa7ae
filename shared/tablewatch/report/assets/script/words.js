// Numbers and times, spelt as in tablewatch's messages. Times are seconds since 1970, shown in UTC.

export const HOUR = 3600;
export const DAY = 24 * HOUR;

const precise = new Intl.NumberFormat("en", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });
const monthAndDay = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});

export const figure = (number) => precise.format(number);
export const shortFigure = (number) => compact.format(number);

export function count(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** Such as `3 passed, 1 failed`, from pairs of a word and a number. */
export function tally(pairs) {
  return [...pairs]
    .filter(([, number]) => number)
    .map(([word, number]) => `${figure(number)}\u00a0${word}`)
    .join(", ");
}

/** Never rounded to all or to nothing. */
export function percent(share) {
  if (share <= 0 || share >= 1) return share >= 1 ? "100%" : "0%";
  return `${Math.min(Math.max(100 * share, 0.1), 99.9).toFixed(1)}%`;
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const amounts = [whole / DAY, (whole % DAY) / HOUR, (whole % HOUR) / 60, whole % 60];
  const parts = amounts.map((amount, index) => amount >= 1 && Math.floor(amount) + "dhms"[index]);
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "0s"
    : parts
        .slice(first, first + 2)
        .filter(Boolean)
        .join(" ");
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 5);
  const unit = ["bytes", "kB", "MB", "GB", "TB", "PB"][power];
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${unit}`;
}

export const day = (time) => monthAndDay.format(time * 1000);
export const timeOfDay = (time) => new Date(time * 1000).toISOString().slice(11, 16);
export const moment = (time) => `${day(time)}, ${timeOfDay(time)} UTC`;
export const plain = (identifier) => identifier.replaceAll("_", " ");
