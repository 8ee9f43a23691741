// What a reader draws on an exam's pictures: rulers and angles for herself, and boxes as an answer.

// Each point's start, in shares of the view's width from its middle.
const SHAPES = {
  ruler: { "One end": [-0.15, 0], "Other end": [0.15, 0] },
  angle: { "One arm": [-0.1, 0.1], Vertex: [0, 0], "Other arm": [0.1, 0.1] },
  box: { "One corner": [-0.1, -0.1], "Other corner": [0.1, 0.1] },
};
const STAGGER = 0.05;

export class Drawing {
  points = {};
  lines = [];
  drawn = 0;

  /** `focus` is the viewer's. Returns the id of the shape's first point. */
  add(kind, { x, y, width, size }) {
    this.drawn += 1;
    const within = (value, limit) => Math.min(limit, Math.max(0, value));
    const through = Object.entries(SHAPES[kind]).map(([label, [across, down]], at) => {
      const id = `${kind}${this.drawn}.${at}`;
      const below = down + STAGGER * (this.lines.length % 6);
      this.points[id] = { label, x: within(x + across * width, size[0]), y: within(y + below * width, size[1]), movable: true };
      return id;
    });
    this.lines.push({ kind, through, reference: kind !== "box" });
    return through[0];
  }

  move(id, x, y) {
    Object.assign(this.points[id], { x, y });
  }

  removeLast() {
    for (const id of this.lines.pop()?.through ?? []) delete this.points[id];
  }

  /** Each as x_min, y_min, x_max, y_max. */
  get boxes() {
    return this.lines.filter(({ kind }) => kind === "box").map(({ through }) => {
      const [xs, ys] = ["x", "y"].map((axis) => through.map((id) => this.points[id][axis]));
      return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    });
  }
}
