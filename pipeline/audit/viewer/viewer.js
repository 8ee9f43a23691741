// Shows films with zoom, pan, window and level, and vector overlays. It fetches nothing but the
// pictures that it is given, so it also works in a page that is opened from disk.
//
//   const viewer = new Viewer(container, { onMove, onSelect });
//   await viewer.show([{ src, geometry, caption }]);     // geometry.py makes `geometry`
//   document.addEventListener("keydown", (event) => viewer.handleKey(event));
"use strict";

const Viewer = (() => {
  const MAX_SCREEN_PIXELS_PER_PIXEL = 16;
  const ZOOM_STEP = 1.25;
  // These are in screen pixels.
  const PAN_STEP = 60;
  const TICK = 9;
  const REACH = { mouse: 12, pen: 16, touch: 26 };
  const DRAG_FOR_FULL_RANGE = 500;
  // Window and level are shares of the film's range of grey.
  const GREY = { level: { min: 0.02, max: 0.98, start: 0.5 }, window: { min: 0.04, max: 1.6, start: 1 } };
  const GREY_STEP = 0.04;
  const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

  function filled(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }
  const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  // CSS clips between two filters. In this order that loses nothing, so the result is linear.
  function greyFilter({ level, window }) {
    if (level >= 0.5) return `brightness(${0.5 / level}) contrast(${(2 * level) / window})`;
    const brightness = 1 + (1 - 2 * level) / window;
    return `contrast(${1 / window / brightness}) brightness(${brightness})`;
  }

  /** One film and its overlays, with a zoom and pan of its own. */
  class Pane {
    constructor(viewer, { src, geometry, caption }, index) {
      Object.assign(this, { viewer, index, zoom: 1, centre: [0.5, 0.5], pointers: new Map(), handles: new Map() });
      this.image = html("img", { alt: caption || "Film", draggable: "false" });
      this.outlines = svg("g", { class: "viewer-outlines" });
      this.lines = svg("g", { class: "viewer-marks" });
      this.points = svg("g", { class: "viewer-marks" });
      this.notice = html("p", { class: "viewer-notice", role: "status" }, "Loading…");
      this.stage = html("div", { class: "viewer-stage" }, this.image, svg("svg", {}, this.outlines, this.lines, this.points), this.notice);
      this.node = html("div", { class: "viewer-pane" }, this.stage, ...(caption ? [html("p", { class: "viewer-caption" }, caption)] : []));
      this.loaded = new Promise((resolve) => {
        const finish = (isShown) => {
          this.notice.textContent = isShown ? "" : "This film could not be loaded.";
          this.image.hidden = !isShown;
          this.draw();
          resolve(isShown);
        };
        this.image.addEventListener("load", () => finish(true));
        this.image.addEventListener("error", () => finish(false));
        if (src) this.image.src = src;
        else finish(false);
      });
      this.setGeometry(geometry);
      if (viewer.options.interactive) this.listen();
    }

    get size() {
      return this.geometry.size ?? [this.image.naturalWidth || 1, this.image.naturalHeight || 1];
    }

    setGeometry(geometry) {
      this.geometry = { aspect: 1, outlines: {}, points: {}, lines: [], boxes: [], ...structuredClone(geometry ?? {}) };
      const { outlines, points } = this.geometry;
      // An answer that arrives during a drag must not pull the point from under the pointer.
      if (this.drag?.place && points[this.drag.point]) Object.assign(points[this.drag.point], this.drag.place);
      this.outlines.replaceChildren(...Object.entries(outlines).map(([name, d]) =>
        svg("path", { d }, svg("title", {}, name.replaceAll("_", " ")))));
      // Handles are kept, so that the one which has the keyboard's focus keeps it.
      for (const [id, handle] of this.handles) {
        if (!this.isShown(id)) {
          handle.remove();
          this.handles.delete(id);
        }
      }
      for (const [id, point] of Object.entries(points).filter(([id]) => this.isShown(id))) {
        const handle = this.handles.get(id) ?? this.addHandle(id, point.label);
        for (const state of ["movable", "minor", "unseen", "from"]) handle.classList.toggle(`viewer-${state}`, Boolean(point[state]));
        if (point.movable) filled(handle, { tabindex: 0, role: "button" }, []);
        else for (const name of ["tabindex", "role"]) handle.removeAttribute(name);
      }
      this.draw();
    }

    isShown(id) {
      const point = this.geometry.points[id];
      return Boolean(point && (!point.minor || point.movable || point.from || point.unseen));
    }

    addHandle(id, label) {
      const handle = svg("g", { class: "viewer-point", "data-point": id, "aria-label": label },
        svg("circle", { class: "viewer-ring", r: 8 }), svg("circle", { class: "viewer-dot", r: 2.5 }), svg("text", { y: -26 }, label));
      handle.addEventListener("focus", () => this.viewer.options.onSelect?.(id, this.index));
      handle.addEventListener("keydown", (event) => event.key === "Escape" && handle.blur());
      handle.addEventListener("keydown", (event) => this.nudge(id, event));
      this.points.append(handle);
      this.handles.set(id, handle);
      return handle;
    }

    /** Screen pixels for each of the file's, and where the file's origin lies on the stage. */
    get view() {
      const [width, height] = this.size;
      const { clientWidth, clientHeight } = this.stage;
      const fit = Math.min(clientWidth / width, clientHeight / (height * this.geometry.aspect));
      const [sx, sy] = [fit * this.zoom, fit * this.zoom * this.geometry.aspect];
      return { fit, sx, sy, left: clientWidth / 2 - this.centre[0] * width * sx, top: clientHeight / 2 - this.centre[1] * height * sy };
    }

    draw() {
      const { sx, sy, left, top } = this.view;
      const [width, height] = this.size;
      if (!sx) return;
      Object.assign(this.image.style, { width: `${width * sx}px`, height: `${height * sy}px`, transform: `translate(${left}px, ${top}px)` });
      this.outlines.setAttribute("transform", `matrix(${sx} 0 0 ${sy} ${left} ${top})`);
      const { points, lines, boxes } = this.geometry;
      const at = ({ x, y }) => [left + x * sx, top + y * sy];
      for (const [id, handle] of this.handles) handle.setAttribute("transform", `translate(${at(points[id])})`);
      const drawn = lines.filter(({ through }) => through.every((id) => this.isShown(id) && !points[id].unseen));
      const moved = Object.values(points).filter((point) => point.from);
      this.lines.replaceChildren(
        ...drawn.map((line) => this.lineShape(line, line.through.map((id) => points[id]), at)),
        ...boxes.map(([x, y, right, bottom]) => this.lineShape({ kind: "box" }, [{ x, y }, { x: right, y: bottom }], at)),
        ...moved.map((point) => {
          const [x, y] = at({ x: point.from[0], y: point.from[1] });
          return svg("path", { class: "viewer-origin", d: `M${x - 4} ${y - 4}l8 8m0 -8l-8 8M${x} ${y}L${at(point)}` });
        }));
    }

    lineShape({ kind, reference }, ends, at) {
      const places = ends.map(at);
      const [[x1, y1], [x2, y2]] = [places[0], places.at(-1)];
      const shape = (d, ...more) => svg("g", { class: `viewer-${kind}${reference ? " viewer-reference" : ""}` }, svg("path", { d }), ...more);
      if (kind === "box") return shape(`M${x1} ${y1}H${x2}V${y2}H${x1}Z`);
      const { millimetres, aspect } = this.geometry;
      const text = (x, y, words) => svg("text", { x, y }, words);
      const length = (pixels) => (millimetres ? `${Math.round(pixels * millimetres)} mm` : `${Math.round(pixels)} px`);
      const through = `M${places.join("L")}`;
      if (kind === "ruler") {
        const pixels = Math.hypot(ends[1].x - ends[0].x, (ends[1].y - ends[0].y) * aspect);
        return shape(through, text((x1 + x2) / 2, (y1 + y2) / 2 - 7, length(pixels)));
      }
      if (kind === "angle") {
        const [x, y] = places[1];
        const degrees = Math.abs(Math.atan2(y1 - y, x1 - x) - Math.atan2(y2 - y, x2 - x)) * (180 / Math.PI);
        return shape(through, text(x, y + 28, `${Math.round(Math.min(degrees, 360 - degrees))}°`));
      }
      if (kind !== "width") return shape(through);
      const y = Math.min(y1, y2);
      // Two widths often lie at one level, so one label goes below its line.
      const label = text((x1 + x2) / 2, reference ? y + 17 : y - 7, length(Math.abs(ends[1].x - ends[0].x)));
      return shape(`M${x1} ${y}H${x2}M${x1} ${y - TICK}V${y1 + TICK}M${x2} ${y - TICK}V${y2 + TICK}`, label);
    }

    pan(dx, dy) {
      const { sx, sy } = this.view;
      const [width, height] = this.size;
      this.centre = [clamp(this.centre[0] - dx / (width * sx), 0, 1), clamp(this.centre[1] - dy / (height * sy), 0, 1)];
      this.draw();
    }

    /** The point of the film under `about`, a place on the stage, stays where it is. */
    zoomBy(factor, about = [this.stage.clientWidth / 2, this.stage.clientHeight / 2]) {
      const before = this.zoom;
      this.zoom = clamp(before * factor, 1, Math.max(1, MAX_SCREEN_PIXELS_PER_PIXEL / this.view.fit));
      const change = 1 - this.zoom / before;
      if (this.zoom === 1 && factor < 1) this.centre = [0.5, 0.5];
      else this.pan((about[0] - this.stage.clientWidth / 2) * change, (about[1] - this.stage.clientHeight / 2) * change);
      this.draw();
    }

    fit() {
      Object.assign(this, { zoom: 1, centre: [0.5, 0.5] });
      this.draw();
    }

    movePoint(id, x, y) {
      const [width, height] = this.size;
      const place = { x: Number(clamp(x, 0, width).toFixed(2)), y: Number(clamp(y, 0, height).toFixed(2)) };
      Object.assign(this.geometry.points[id], place);
      this.draw();
      return place;
    }

    nudge(id, event) {
      const point = this.geometry.points[id];
      if (!ARROWS[event.key] || !point.movable || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      const [dx, dy] = ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1));
      const { sx, sy } = this.view;
      const place = this.movePoint(id, point.x + dx / sx, point.y + dy / sy);
      this.viewer.options.onMove?.({ id, ...place, film: this.index, isFinal: true });
    }

    /** The nearest, and not the topmost: a finger covers several. */
    pointAt([x, y], pointerType) {
      if (!this.viewer.layers.marks) return undefined;
      const { sx, sy, left, top } = this.view;
      const [nearest] = Object.entries(this.geometry.points)
        .filter(([, point]) => point.movable)
        .map(([id, point]) => ({ id, distance: Math.hypot(left + point.x * sx - x, top + point.y * sy - y) }))
        .sort((a, b) => a.distance - b.distance);
      return nearest?.distance <= (REACH[pointerType] ?? REACH.mouse) ? nearest.id : undefined;
    }

    listen() {
      const { stage } = this;
      const onStage = (event) => {
        const { left, top } = stage.getBoundingClientRect();
        return [event.clientX - left, event.clientY - top];
      };
      stage.addEventListener("wheel", (event) => {
        event.preventDefault();
        const pixels = event.deltaMode ? event.deltaY * 33 : event.deltaY;
        // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
        this.zoomBy(Math.exp(-clamp(pixels * (event.ctrlKey ? 5 : 1), -150, 150) / 450), onStage(event));
      }, { passive: false });
      stage.addEventListener("contextmenu", (event) => event.preventDefault());
      // Otherwise the browser would take the focus from the point that has just been given it.
      stage.addEventListener("mousedown", (event) => event.preventDefault());
      stage.addEventListener("dblclick", (event) => this.pointAt(onStage(event)) ?? this.fit());
      stage.addEventListener("pointerdown", (event) => this.press(event, onStage(event)));
      stage.addEventListener("pointermove", (event) => this.pointers.has(event.pointerId) && this.slide(event, onStage(event)));
      for (const type of ["pointerup", "pointercancel"]) stage.addEventListener(type, (event) => this.release(event));
    }

    press(event, place) {
      this.viewer.active = this;
      this.stage.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, place);
      if (this.pointers.size > 1) return this.endDrag();
      const setsGrey = event.button === 2 || event.shiftKey;
      const point = setsGrey ? undefined : this.pointAt(place, event.pointerType);
      this.drag = { point, setsGrey, start: place, origin: point && { ...this.geometry.points[point] } };
      if (point) this.handles.get(point).focus({ preventScroll: true });
      else document.activeElement?.blur();
    }

    slide(event, place) {
      const last = this.pointers.get(event.pointerId);
      const [dx, dy] = [place[0] - last[0], place[1] - last[1]];
      this.pointers.set(event.pointerId, place);
      const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
      const { drag, viewer } = this;
      if (other) {
        const span = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
        this.pan(dx / 2, dy / 2);
        this.zoomBy(span(place) / span(last), [(place[0] + other[0]) / 2, (place[1] + other[1]) / 2]);
      } else if (drag?.point) {
        const [across, down] = [place[0] - drag.start[0], place[1] - drag.start[1]];
        // A tap that only chooses a point trembles a little.
        if (!drag.place && Math.hypot(across, down) < 3) return;
        const { sx, sy } = this.view;
        drag.place = this.movePoint(drag.point, drag.origin.x + across / sx, drag.origin.y + down / sy);
        viewer.options.onMove?.({ id: drag.point, ...drag.place, film: this.index, isFinal: false });
      } else if (drag?.setsGrey) {
        viewer.setGrey({ window: viewer.grey.window + dx / DRAG_FOR_FULL_RANGE, level: viewer.grey.level + dy / DRAG_FOR_FULL_RANGE });
      } else {
        this.pan(dx, dy);
      }
    }

    release(event) {
      this.pointers.delete(event.pointerId);
      this.endDrag();
    }

    endDrag() {
      const { drag } = this;
      this.drag = undefined;
      if (drag?.place) this.viewer.options.onMove?.({ id: drag.point, ...drag.place, film: this.index, isFinal: true });
    }
  }

  return class Viewer {
    /** For a help screen. */
    static CONTROLS = [
      ["Zoom", "wheel, pinch, + and −"],
      ["Pan", "drag, Shift with the arrow keys"],
      ["Window and level", "drag with the right button or Shift; , and . for the window, [ and ] for the level"],
      ["Invert", "I"],
      ["Outlines, and measuring marks", "M and L; O for both"],
      ["Fit and reset", "0"],
    ];

    /**
     * `interactive: false` gives a still picture with no toolbar, which a page can scroll past.
     * `onMove({ id, x, y, film, isFinal })` follows a point that is `movable` in the geometry, and
     * `onSelect(id, film)` says which one was chosen.
     */
    constructor(container, options = {}) {
      this.options = { interactive: true, ...options };
      this.panes = [];
      this.layers = { outlines: true, marks: true };
      this.grey = {};
      this.controls = {};
      this.grid = html("div", { class: "viewer-panes" });
      this.node = html("div", { class: "viewer" }, this.grid);
      this.node.classList.toggle("viewer-interactive", this.options.interactive);
      const toolbar = this.toolbar();
      if (this.options.interactive) this.node.append(toolbar);
      container.append(this.node);
      new ResizeObserver(() => this.arrange()).observe(this.grid);
      this.reset();
    }

    /** Replaces the films. Resolves to whether every picture could be loaded. */
    async show(films) {
      this.panes = films.map((film, index) => new Pane(this, film, index));
      this.active = this.panes[0];
      this.grid.replaceChildren(...this.panes.map((pane) => pane.node));
      this.arrange();
      this.reset();
      return (await Promise.all(this.panes.map((pane) => pane.loaded))).every(Boolean);
    }

    /** Changes one film's overlays, and keeps its zoom and pan. */
    setGeometry(geometry, film = 0) {
      this.panes[film]?.setGeometry(geometry);
    }

    /** The film that was last touched, the point at the middle of its view, and the view's width. */
    get focus() {
      const { index, centre, size, zoom } = this.active;
      return { film: index, x: centre[0] * size[0], y: centre[1] * size[1], width: size[0] / zoom, size };
    }

    focusPoint(id, film = 0) {
      this.setLayer("marks", true);
      this.panes[film]?.handles.get(id)?.focus({ preventScroll: true });
    }

    /** `name` is "outlines" or "marks". */
    setLayer(name, isShown = !this.layers[name]) {
      this.layers[name] = isShown;
      this.node.classList.toggle(`viewer-without-${name}`, !isShown);
      this.controls[name].setAttribute("aria-pressed", isShown);
    }

    setGrey(changes) {
      Object.assign(this.grey, changes);
      for (const [name, { min, max }] of Object.entries(GREY)) {
        this.controls[name].value = this.grey[name] = clamp(this.grey[name], min, max);
      }
      this.controls.invert.setAttribute("aria-pressed", this.grey.isInverted);
      const isPlain = this.grey.level === GREY.level.start && this.grey.window === GREY.window.start;
      const filter = [isPlain ? "" : greyFilter(this.grey), this.grey.isInverted ? "invert(1)" : ""].join(" ").trim();
      for (const pane of this.panes) pane.image.style.filter = filter;
    }

    reset() {
      this.setGrey({ level: GREY.level.start, window: GREY.window.start, isInverted: false });
      for (const pane of this.panes) pane.fit();
    }

    /** Returns whether the key was the viewer's. Keys that are typed into a field never are. */
    handleKey(event) {
      // Many keyboards need AltGr for a bracket, which some browsers report as Ctrl and Alt.
      const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
      if (isShortcut || event.target.matches?.("textarea, select, input:not([type=range], [type=checkbox], [type=radio])")) return false;
      const arrow = event.shiftKey && ARROWS[event.key];
      const action = arrow ? () => this.active?.pan(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP) : this.actions[event.key.toLowerCase()];
      if (!action) return false;
      event.preventDefault();
      action();
      return true;
    }

    get actions() {
      const shift = (name, sign) => () => this.setGrey({ [name]: this.grey[name] + sign * GREY_STEP });
      const zoomIn = () => this.active?.zoomBy(ZOOM_STEP);
      return {
        "+": zoomIn,
        "=": zoomIn,
        "-": () => this.active?.zoomBy(1 / ZOOM_STEP),
        0: () => this.reset(),
        "[": shift("level", -1),
        "]": shift("level", 1),
        ",": shift("window", -1),
        ".": shift("window", 1),
        i: () => this.setGrey({ isInverted: !this.grey.isInverted }),
        m: () => this.setLayer("outlines"),
        l: () => this.setLayer("marks"),
        o: () => {
          const isShown = !(this.layers.outlines || this.layers.marks);
          for (const name of Object.keys(this.layers)) this.setLayer(name, isShown);
        },
      };
    }

    toolbar() {
      const button = (name, text, title, key, attributes = {}) => {
        const node = html("button", { type: "button", title: `${title} (${key.toUpperCase()})`, "aria-label": title, ...attributes }, text);
        node.addEventListener("click", () => this.actions[key]());
        return (this.controls[name] = node);
      };
      const slider = (name, text) => {
        const node = html("input", { type: "range", min: GREY[name].min, max: GREY[name].max, step: 0.01 });
        node.addEventListener("input", () => this.setGrey({ [name]: Number(node.value) }));
        // The arrow keys move a slider, and must not also turn the page.
        node.addEventListener("keydown", (event) => ARROWS[event.key] && event.stopPropagation());
        return html("label", {}, text, (this.controls[name] = node));
      };
      return html("div", { class: "viewer-tools", role: "toolbar", "aria-label": "Viewer" },
        button("out", "−", "Zoom out", "-"), button("in", "+", "Zoom in", "+"), button("reset", "Reset", "Reset", "0"),
        slider("window", "Window"), slider("level", "Level"), button("invert", "Invert", "Invert", "i"),
        button("outlines", "Outlines", "Outlines", "m", { "aria-pressed": true }),
        button("marks", "Marks", "Marks", "l", { "aria-pressed": true }));
    }

    /** Takes the number of columns that shows the films largest. */
    arrange() {
      const count = this.panes.length;
      const side = (columns) => Math.min(this.grid.clientWidth / columns, this.grid.clientHeight / Math.ceil(count / columns));
      const [columns] = this.panes.map((_, index) => index + 1).sort((a, b) => side(b) - side(a));
      this.grid.style.gridTemplateColumns = `repeat(${columns ?? 1}, minmax(0, 1fr))`;
      for (const pane of this.panes) pane.draw();
    }
  };
})();
