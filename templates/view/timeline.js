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

/** The start, end and state number of the stretch of a row that holds a time, if one does. */
function stretchAt({ stretches }, time) {
  const at = 3 * (reached(stretches.length / 3, (n) => stretches[3 * n], time) - 1);
  return at >= 0 && time < stretches[at + 1] ? stretches.slice(at, at + 3) : null;
}

class Timeline {
  static LEFT = 92;
  static RIGHT = 48;
  static TOP = 22;
  static KINDS = ["busy", "starved", "blocked", "idle"];

  constructor(canvas, film) {
    Object.assign(this, { canvas, film, from: 0, length: film.cycles, painted: null });
    const pitch = Math.max(6, Math.min(22, Math.floor(320 / film.pes.length)));
    let y = Timeline.TOP;
    const place = (row, height) => ({ ...row, y: (y += height) - height, height });
    this.rows = film.memory.map((row) => place(row, 15));
    y += 8;
    this.rows.push(...film.pes.map((row) => place({ ...row, isPe: true }, pitch)));
    this.height = y + 2;
    canvas.style.height = `${this.height}px`;
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - Timeline.LEFT - Timeline.RIGHT);
  }

  x(time) {
    return Timeline.LEFT + ((time - this.from) / this.length) * this.width;
  }

  timeAt(x) {
    return this.from + ((x - Timeline.LEFT) / this.width) * this.length;
  }

  rowAt(y) {
    return this.rows.find((row) => row.y <= y && y < row.y + row.height);
  }

  zoom(factor, time) {
    this.length = Math.min(this.film.cycles, Math.max(16, this.length / factor));
    this.moveTo(time - this.length / 2);
  }

  moveTo(from) {
    this.from = Math.max(0, Math.min(from, this.film.cycles - this.length));
    this.painted = null;
  }

  show(time) {
    if (time < this.from || time > this.from + this.length) this.moveTo(time - this.length / 10);
    const pen = this.canvas.getContext("2d", { willReadFrequently: true });
    if (this.painted) pen.putImageData(this.painted, 0, 0);
    else this.paint(pen);
    pen.fillStyle = this.colour("ink");
    pen.fillRect(this.x(time) - 1, Timeline.TOP - 5, 2, this.height);
  }

  colour(name) {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  paint(pen) {
    const { canvas } = this;
    canvas.width = Math.max(1, canvas.clientWidth * devicePixelRatio);
    canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${this.colour("sans")}`;
    pen.textBaseline = "middle";
    this.paintAxis(pen);
    let labelled = 0;
    for (const row of this.rows) {
      this.paintRow(pen, row);
      const middle = row.y + row.height / 2;
      if (middle - labelled < 12) continue;
      labelled = middle;
      pen.fillStyle = this.colour("faint");
      pen.textAlign = "right";
      pen.fillText(row.name, Timeline.LEFT - 8, middle, Timeline.LEFT - 8);
      pen.fillText(`${Math.round(100 * this.busyShare(row))}%`, canvas.clientWidth, middle);
    }
    this.painted = pen.getImageData(0, 0, canvas.width, canvas.height);
  }

  paintAxis(pen) {
    const rough = (this.length * 90) / this.width;
    const decade = 10 ** Math.max(0, Math.floor(Math.log10(rough)));
    const pitch = decade * [1, 2, 5, 10].find((times) => decade * times >= rough);
    pen.fillStyle = this.colour("faint");
    pen.textAlign = "center";
    for (let n = Math.ceil(this.from / pitch); n * pitch <= this.from + this.length; n++) {
      if (this.x(n * pitch) > Timeline.LEFT + this.width - 16) break;
      pen.fillText(thousands(n * pitch), this.x(n * pitch), 7);
      pen.fillRect(this.x(n * pitch), 15, 1, 4);
    }
    pen.textAlign = "right";
    pen.fillText("cycle", Timeline.LEFT - 24, 7);
    pen.fillText("busy", this.canvas.clientWidth, 7);
  }

  busyShare({ stretches }) {
    let busy = 0;
    for (let at = 0; at < stretches.length; at += 3) {
      if (stretches[at + 2] === 0) busy += stretches[at + 1] - stretches[at];
    }
    return busy / this.film.cycles;
  }

  /** Each column of pixels is divided among its states, so that short stalls still show. */
  paintRow(pen, row) {
    const { stretches } = row;
    const [width, height] = [Math.ceil(this.width), row.height - (row.height > 9 ? 3 : 1)];
    const shares = Timeline.KINDS.map(() => new Float32Array(width));
    for (let at = 0; at < stretches.length; at += 3) {
      const left = Math.max(0, this.x(stretches[at]) - Timeline.LEFT);
      const right = Math.min(width, this.x(stretches[at + 1]) - Timeline.LEFT);
      const share = shares[Timeline.KINDS.indexOf(this.film.states[stretches[at + 2]].kind)];
      for (let x = Math.floor(left); x < right; x++) {
        share[x] += Math.min(right, x + 1) - Math.max(left, x);
      }
    }
    pen.fillStyle = this.colour("panel");
    pen.fillRect(Timeline.LEFT, row.y, width, height);
    const filled = new Float32Array(width);
    shares.forEach((share, kind) => {
      const tensor = row.colour === null ? "faint" : `c${row.colour}`;
      pen.fillStyle = this.colour(row.isPe ? Timeline.KINDS[kind] : tensor);
      share.forEach((part, x) => {
        filled[x] += part;
        if (part) pen.fillRect(Timeline.LEFT + x, row.y + height * (1 - filled[x]), 1, height * part);
      });
    });
  }
}
