const LABEL_FONT = "13px system-ui, sans-serif";
const MIN_ZOOM = 0.7;
const MAX_ZOOM = 400;
// Lengths in CSS pixels.
const LABEL_HEIGHT = 16;
const GRID_RESOLUTION = 4;
const HIT_RADIUS = 10;
const MAX_CLICK_DISTANCE = 6;

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** A bitmap of the screen area that labels occupy. */
class OccupancyGrid {
  constructor(width, height) {
    Object.assign(this, { width, height, columnCount: Math.ceil(width / GRID_RESOLUTION) });
    this.isOccupied = new Uint8Array(this.columnCount * Math.ceil(height / GRID_RESOLUTION));
  }

  /** Mark a rectangle as occupied and return true, unless it leaves the screen or overlaps another. */
  reserveBox(left, top, right, bottom) {
    if (left < 0 || top < 0 || right >= this.width || bottom >= this.height) return false;
    const { isOccupied, columnCount } = this;
    const [minX, maxX, minY, maxY] = [left, right, top, bottom].map((pixels) => Math.floor(pixels / GRID_RESOLUTION));
    for (let y = minY; y <= maxY; y++) {
      for (let x = minX; x <= maxX; x++) if (isOccupied[y * columnCount + x]) return false;
    }
    for (let y = minY; y <= maxY; y++) isOccupied.fill(1, y * columnCount + minX, y * columnCount + maxX + 1);
    return true;
  }
}

/** The zoomable scatter plot. Highlighted words are labeled first, and then the others in row order while they fit. */
class WordMap {
  constructor(canvas, { positions, clusters, palette }, labels, onSelect) {
    Object.assign(this, { canvas, clusters, palette, labels, onSelect });
    this.context = canvas.getContext("2d");
    const coordinates = decodeFloats(positions);
    this.x = coordinates.filter((_, index) => index % 2 === 0);
    this.y = coordinates.filter((_, index) => index % 2 === 1).map((y) => -y);
    this.labelWidths = new Float32Array(labels.length);
    this.dataBounds = this.computeBounds([...labels.keys()]);
    this.view = { x: this.dataBounds.x, y: this.dataBounds.y, zoom: 1 };
    this.highlights = { queryRows: [], resultRows: [], lines: [] };
    this.labelBoxes = [];
    this.hoveredRow = -1;
    this.updateSize();
    new ResizeObserver(() => this.updateSize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.scheduleDraw());
    this.addPointerListeners();
    this.addWheelListener();
    this.addKeyboardListener();
  }

  updateSize() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    this.scheduleDraw();
  }

  /** Return the center and size of the bounding box of `rows`, in data coordinates. */
  computeBounds(rows) {
    let [left, right, top, bottom] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const row of rows) {
      [left, right] = [Math.min(left, this.x[row]), Math.max(right, this.x[row])];
      [top, bottom] = [Math.min(top, this.y[row]), Math.max(bottom, this.y[row])];
    }
    return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
  }

  /** Return the pixels per data unit at which a bounding box fills the canvas, except for a margin. */
  computeScaleToFit({ width, height }) {
    const subtractMargin = (pixels, margin) => Math.max(pixels - margin, 0.8 * pixels);
    return Math.min(
      subtractMargin(this.width, 150) / (width || 1e-6),
      subtractMargin(this.height, 60) / (height || 1e-6),
    );
  }

  get scale() {
    return this.view.zoom * this.computeScaleToFit(this.dataBounds);
  }

  getScreenPosition(row, scale = this.scale) {
    const { view } = this;
    return [(this.x[row] - view.x) * scale + this.width / 2, (this.y[row] - view.y) * scale + this.height / 2];
  }

  /** Set the view. Its center is clamped to the data bounds, so that part of the map stays visible. */
  setView({ x, y, zoom }) {
    const bounds = this.dataBounds;
    this.view = {
      x: clamp(x, bounds.x - bounds.width / 2, bounds.x + bounds.width / 2),
      y: clamp(y, bounds.y - bounds.height / 2, bounds.y + bounds.height / 2),
      zoom,
    };
    this.scheduleDraw();
  }

  resetView() {
    this.setView({ ...this.dataBounds, zoom: 1 });
  }

  panBy(dx, dy) {
    this.setView({ ...this.view, x: this.view.x - dx / this.scale, y: this.view.y - dy / this.scale });
  }

  /** Multiply the zoom by `factor`, keeping the screen point (x, y) fixed. */
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const { view } = this;
    const zoom = clamp(view.zoom * factor, MIN_ZOOM, MAX_ZOOM);
    const shift = (1 - view.zoom / zoom) / this.scale;
    this.setView({ x: view.x + (x - this.width / 2) * shift, y: view.y + (y - this.height / 2) * shift, zoom });
  }

  /** Center the view on `rows`. The zoom is limited, so that surrounding words stay visible. */
  zoomToRows(rows) {
    const bounds = this.computeBounds(rows);
    const maxZoom = Math.sqrt((this.labels.length * 13000) / (this.width * this.height));
    const zoom = Math.min((0.8 * this.computeScaleToFit(bounds)) / this.computeScaleToFit(this.dataBounds), maxZoom);
    if (zoom > 1) this.setView({ ...bounds, zoom });
    else this.resetView();
  }

  setHighlights(highlights) {
    this.highlights = { queryRows: [], resultRows: [], lines: [], ...highlights };
    this.scheduleDraw();
  }

  setHoveredRow(row) {
    if (row === this.hoveredRow) return;
    this.hoveredRow = row;
    this.canvas.style.cursor = row < 0 ? "" : "pointer";
    this.scheduleDraw();
  }

  /** Return the row whose label or marker is at the screen point (x, y), or -1. */
  findRowAt(x, y) {
    const hitBox = this.labelBoxes.find(
      (box) => x >= box.left && x <= box.left + box.width && Math.abs(y - box.centerY) <= LABEL_HEIGHT / 2,
    );
    if (hitBox) return hitBox.row;
    const { scale } = this;
    let [nearestRow, minDistance] = [-1, HIT_RADIUS];
    for (let row = 0; row < this.labels.length; row++) {
      const [markerX, markerY] = this.getScreenPosition(row, scale);
      const distance = Math.hypot(markerX - x, markerY - y);
      if (distance < minDistance) [nearestRow, minDistance] = [row, distance];
    }
    return nearestRow;
  }

  /** Handle hover, click, drag and two-finger pinch. */
  addPointerListeners() {
    const { canvas } = this;
    const activePointers = new Map();
    let dragDistance = 0;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      activePointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      // A pinch never ends in a click.
      dragDistance = activePointers.size > 1 ? Infinity : 0;
    });
    canvas.addEventListener("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
      if (!activePointers.has(pointerId)) return this.setHoveredRow(this.findRowAt(x, y));
      const [previousX, previousY] = activePointers.get(pointerId);
      const otherPointer = [...activePointers].find(([id]) => id !== pointerId)?.[1];
      activePointers.set(pointerId, [x, y]);
      dragDistance += Math.hypot(x - previousX, y - previousY);
      this.panBy((x - previousX) / activePointers.size, (y - previousY) / activePointers.size);
      if (otherPointer) {
        const [otherX, otherY] = otherPointer;
        const measurePinch = (pointerX, pointerY) => Math.hypot(pointerX - otherX, pointerY - otherY) || 1;
        this.zoomBy(measurePinch(x, y) / measurePinch(previousX, previousY), (x + otherX) / 2, (y + otherY) / 2);
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      const isClick = activePointers.delete(event.pointerId) && dragDistance < MAX_CLICK_DISTANCE;
      const row = isClick ? this.findRowAt(event.offsetX, event.offsetY) : -1;
      if (row >= 0) this.onSelect(row);
    });
    canvas.addEventListener("pointercancel", (event) => activePointers.delete(event.pointerId));
    canvas.addEventListener("pointerleave", () => this.setHoveredRow(-1));
  }

  addWheelListener() {
    const handleWheel = (event) => {
      event.preventDefault();
      // A touchpad pinch has small deltas and ctrlKey set. Some browsers report deltas in lines, not pixels.
      const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 4 : 1);
      this.zoomBy(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
    };
    this.canvas.addEventListener("wheel", handleWheel, { passive: false });
  }

  addKeyboardListener() {
    const panOffsets = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
    const zoomFactors = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
    this.canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in panOffsets) this.panBy(...panOffsets[event.key]);
      else if (event.key in zoomFactors) this.zoomBy(zoomFactors[event.key]);
      else return;
      event.preventDefault();
    });
  }

  /** Draw in the next animation frame, once for any number of calls. */
  scheduleDraw() {
    this.frameRequestId ||= requestAnimationFrame(() => {
      this.frameRequestId = 0;
      this.drawFrame();
    });
  }

  drawFrame() {
    const { canvas, context, width, height, scale, hoveredRow } = this;
    const { queryRows, resultRows, lines } = this.highlights;
    [canvas.width, canvas.height] = [width, height].map((pixels) => Math.round(pixels * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: LABEL_FONT, textBaseline: "middle", lineJoin: "round" });
    const style = getComputedStyle(canvas);
    const [backgroundColor, textColor, mutedColor, accentColor] = ["background", "text", "muted", "accent"].map(
      (name) => style.getPropertyValue(`--${name}`),
    );

    const visibleRows = [...this.labels.keys()].filter((row) => {
      const [x, y] = this.getScreenPosition(row, scale);
      return x >= 0 && x <= width && y >= 0 && y <= height;
    });
    const highlightedRows = new Set([...queryRows, ...resultRows]);
    const radius = clamp(0.2 * Math.sqrt((width * height) / (visibleRows.length + 1)), 1, 3.5);
    context.globalAlpha = highlightedRows.size ? 0.35 : 0.65;
    for (const row of visibleRows) this.drawMarker(row, radius, this.palette[this.clusters[row]]);
    context.globalAlpha = 1;
    for (const line of lines) this.drawLine(line, accentColor);
    for (const row of highlightedRows) this.drawMarker(row, queryRows.includes(row) ? 5.5 : 3.5, accentColor);

    this.labelBoxes = this.computeLabelBoxes(new Set(visibleRows), highlightedRows);
    for (const box of this.labelBoxes) {
      if (queryRows.includes(box.row)) this.drawBadge(box, accentColor, backgroundColor);
      else if (highlightedRows.has(box.row)) this.drawLabel(box, accentColor, backgroundColor, { isBold: true });
      else this.drawLabel(box, highlightedRows.size ? mutedColor : textColor, backgroundColor);
    }
    if (hoveredRow >= 0) {
      const [x, centerY] = this.getScreenPosition(hoveredRow);
      const defaultBox = { row: hoveredRow, left: x + 9, centerY, width: this.measureLabel(hoveredRow) };
      this.drawMarker(hoveredRow, 4.5, textColor);
      this.drawBadge(this.labelBoxes.find((box) => box.row === hoveredRow) ?? defaultBox, textColor, backgroundColor);
    }
  }

  measureLabel(row) {
    return (this.labelWidths[row] ||= this.context.measureText(this.labels[row]).width);
  }

  /** Greedily assign each label the first candidate position that overlaps nothing. */
  computeLabelBoxes(visibleRows, highlightedRows) {
    const grid = new OccupancyGrid(this.width, this.height);
    // Labels must not cover the zoom buttons or the highlighted markers.
    grid.reserveBox(this.width - 54, 0, this.width - 1, 138);
    for (const row of highlightedRows) {
      const [x, y] = this.getScreenPosition(row);
      grid.reserveBox(x - 1, y - 1, x + 1, y + 1);
    }
    // On a dense map, extra padding around the labels keeps the markers visible.
    const extraPadding = visibleRows.size > 1500 ? 7 : visibleRows.size > 400 ? 3 : 0;
    const boxes = [];
    for (const row of new Set([...highlightedRows, ...visibleRows])) {
      if (!visibleRows.has(row)) continue;
      const isHighlighted = highlightedRows.has(row);
      const [x, y] = this.getScreenPosition(row);
      const width = this.measureLabel(row) * (isHighlighted ? 1.15 : 1);
      const [right, left, centered] = [x + 8, x - 8 - width, x - width / 2];
      const candidates = [[right, y]];
      if (isHighlighted || !extraPadding) candidates.push([left, y], [centered, y - 14], [centered, y + 14]);
      if (isHighlighted) candidates.push([right, y - 20], [right, y + 20], [left, y - 20], [left, y + 20]);
      const [paddingX, halfHeight] = isHighlighted ? [2, 7] : [2 + extraPadding, 7 + extraPadding];
      let position = candidates.find(([boxLeft, centerY]) =>
        grid.reserveBox(boxLeft - paddingX, centerY - halfHeight, boxLeft + width + paddingX, centerY + halfHeight),
      );
      // A query word is labeled even if its label overlaps another.
      if (!position && this.highlights.queryRows.includes(row)) [position] = candidates;
      if (position) boxes.push({ row, left: position[0], centerY: position[1], width: this.measureLabel(row) });
    }
    return boxes;
  }

  drawMarker(row, radius, color) {
    const { context } = this;
    context.fillStyle = color;
    context.beginPath();
    context.arc(...this.getScreenPosition(row), radius, 0, 2 * Math.PI);
    context.fill();
  }

  drawLine({ from, to, isArrow }, color) {
    const { context } = this;
    const [[startX, startY], [endX, endY]] = [this.getScreenPosition(from), this.getScreenPosition(to)];
    const length = Math.hypot(endX - startX, endY - startY);
    context.save();
    Object.assign(context, { strokeStyle: color, globalAlpha: isArrow ? 1 : 0.3, lineWidth: isArrow ? 1.8 : 1 });
    context.translate(endX, endY);
    context.rotate(Math.atan2(endY - startY, endX - startX));
    context.stroke(new Path2D(`M${-length} 0 H-5` + (isArrow && length > 18 ? "M-14 -5 L-5 0 L-14 5" : "")));
    context.restore();
  }

  drawLabel({ row, left, centerY }, color, outlineColor, { isBold = false } = {}) {
    const { context } = this;
    const font = (isBold ? "600 " : "") + LABEL_FONT;
    Object.assign(context, { font, fillStyle: color, strokeStyle: outlineColor, lineWidth: 3 });
    context.strokeText(this.labels[row], left, centerY);
    context.fillText(this.labels[row], left, centerY);
    context.font = LABEL_FONT;
  }

  /** Draw a label on a rounded rectangle. */
  drawBadge(box, fillColor, textColor) {
    const { context } = this;
    context.fillStyle = fillColor;
    context.beginPath();
    context.roundRect(box.left - 3, box.centerY - 10, box.width + 7, 19, 4);
    context.fill();
    this.drawLabel(box, textColor, fillColor);
  }
}
