// The timeline: a row for each tensor in memory and for each PE.
"use strict";

const thousands = (number) => Math.floor(number).toLocaleString("en-US");

/** How many of `count` rising times are at or before `time`. */
function reached(count, timeOf, time) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(middle) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The start, end and state number of the interval of a row that holds a time, if one does. */
function intervalAt({ intervals }, time) {
  const at = 3 * (reached(intervals.length / 3, (n) => intervals[3 * n], time) - 1);
  return at >= 0 && time < intervals[at + 1] ? intervals.slice(at, at + 3) : null;
}

class Timeline {
  static RIGHT = 48;
  static TOP = 22;
  static GAP = 2;
  static KINDS = ["busy", "starved", "blocked", "idle"];

  constructor(canvas, playback) {
    Object.assign(this, { canvas, playback, from: 0, length: playback.cycles, painted: null, marked: "" });
    const pitch = Math.max(13, Math.min(22, Math.floor(320 / playback.pes.length)));
    let y = Timeline.TOP;
    const place = (row, height) => ({ ...row, y: (y += height) - height, height });
    this.rows = playback.memory.map((row) => place(row, 15));
    y += 8;
    this.rows.push(...playback.pes.map((row) => place({ ...row, isPe: true }, pitch)));
    this.height = y + 2;
    const pen = canvas.getContext("2d", { willReadFrequently: true });
    pen.font = `11px ${this.style("sans")}`;
    this.left = 16 + Math.ceil(Math.max(44, ...this.rows.map((row) => pen.measureText(row.name).width)));
    canvas.style.minWidth = `${this.left + 200 + Timeline.RIGHT}px`;
    canvas.style.height = `${this.height}px`;
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - this.left - Timeline.RIGHT);
  }

  x(time) {
    return this.left + ((time - this.from) / this.length) * this.width;
  }

  timeAt(x) {
    return this.from + ((x - this.left) / this.width) * this.length;
  }

  rowAt(y) {
    return this.rows.find((row) => row.y <= y && y < row.y + row.height);
  }

  isOnPlot(x) {
    return this.left <= x && x < this.left + this.width;
  }

  /** The interval drawn at a pixel. Where several share a column, its height picks the state. */
  intervalDrawnAt(row, x, y) {
    const [from, to] = [this.timeAt(Math.floor(x)), this.timeAt(Math.floor(x) + 1)];
    const inside = [];
    for (let at = 0; at < row.intervals.length; at += 3) {
      const interval = row.intervals.slice(at, at + 3);
      const cycles = Math.min(to, interval[1]) - Math.max(from, interval[0]);
      if (cycles > 0) inside.push({ interval, cycles, layer: this.layer(interval[2]) });
    }
    inside.sort((one, other) => one.layer - other.layer);
    let below = (1 - (y + 0.5 - row.y) / (row.height - Timeline.GAP)) * (to - from);
    return (inside.find(({ cycles }) => (below -= cycles) <= 0) ?? inside.at(-1))?.interval;
  }

  /** Where a state lies in a column of pixels, counted from the bottom. */
  layer(state) {
    return Timeline.KINDS.indexOf(this.playback.states[state].kind);
  }

  markRow(name, time) {
    Object.assign(this, { marked: name, painted: null });
    this.show(time);
  }

  zoom(factor, time) {
    this.length = Math.min(this.playback.cycles, Math.max(16, this.length / factor));
    this.moveTo(time - this.length / 2);
  }

  moveTo(from) {
    this.from = Math.max(0, Math.min(from, this.playback.cycles - this.length));
    this.painted = null;
  }

  show(time) {
    if (time < this.from || time > this.from + this.length) this.moveTo(time - this.length / 10);
    const pen = this.canvas.getContext("2d");
    if (this.painted) pen.putImageData(this.painted, 0, 0);
    else this.paint(pen);
    pen.fillStyle = this.style("ink");
    pen.fillRect(this.x(time) - 1, Timeline.TOP - 5, 2, this.height);
  }

  style(name) {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  paint(pen) {
    const { canvas } = this;
    canvas.width = Math.max(1, canvas.clientWidth * devicePixelRatio);
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${this.style("sans")}`;
    pen.textBaseline = "middle";
    this.paintAxis(pen);
    for (const row of this.rows) {
      this.paintRow(pen, row);
      const middle = row.y + row.height / 2;
      pen.fillStyle = this.style("ink");
      if (row.name === this.marked) pen.fillRect(0, row.y, this.left - 3, row.height - 1);
      pen.fillStyle = this.style(row.name === this.marked ? "paper" : "faint");
      pen.textAlign = "right";
      pen.fillText(row.name, this.left - 8, middle);
      pen.fillStyle = this.style("faint");
      pen.fillText(`${Math.round(100 * this.busyShare(row))}%`, canvas.clientWidth, middle);
    }
    this.painted = pen.getImageData(0, 0, canvas.width, canvas.height);
  }

  paintAxis(pen) {
    const rough = (this.length * 90) / this.width;
    const decade = 10 ** Math.max(0, Math.floor(Math.log10(rough)));
    const pitch = decade * [1, 2, 5, 10].find((times) => decade * times >= rough);
    pen.fillStyle = this.style("faint");
    pen.textAlign = "center";
    for (let n = Math.ceil(this.from / pitch); n * pitch <= this.from + this.length; n++) {
      if (this.x(n * pitch) > this.left + this.width - 16) break;
      pen.fillText(thousands(n * pitch), this.x(n * pitch), 7);
      pen.fillRect(this.x(n * pitch), 15, 1, 4);
    }
    pen.textAlign = "right";
    pen.fillText("cycle", this.left - 24, 7);
    pen.fillText("busy", this.canvas.clientWidth, 7);
  }

  busyShare({ intervals }) {
    let busy = 0;
    for (let at = 0; at < intervals.length; at += 3) {
      if (intervals[at + 2] === 0) busy += intervals[at + 1] - intervals[at];
    }
    return busy / this.playback.cycles;
  }

  /** Each column of pixels is divided among its states, so that short stalls still show. */
  paintRow(pen, row) {
    const { intervals } = row;
    const [width, height] = [Math.ceil(this.width), row.height - Timeline.GAP];
    const shares = Timeline.KINDS.map(() => new Float32Array(width));
    for (let at = 0; at < intervals.length; at += 3) {
      const left = Math.max(0, this.x(intervals[at]) - this.left);
      const right = Math.min(width, this.x(intervals[at + 1]) - this.left);
      const share = shares[this.layer(intervals[at + 2])];
      for (let x = Math.floor(left); x < right; x++) {
        share[x] += Math.min(right, x + 1) - Math.max(left, x);
      }
    }
    pen.fillStyle = this.style("panel");
    pen.fillRect(this.left, row.y, width, height);
    const filled = new Float32Array(width);
    shares.forEach((share, kind) => {
      const tensor = row.dataflow === null ? "faint" : `c${row.dataflow}`;
      pen.fillStyle = this.style(row.isPe ? Timeline.KINDS[kind] : tensor);
      share.forEach((part, x) => {
        filled[x] += part;
        if (part) pen.fillRect(this.left + x, row.y + height * (1 - filled[x]), 1, height * part);
      });
    });
  }
}
