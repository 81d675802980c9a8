// The 3-D view of a Drawing: layers of items, which ride on frames.
// A pose is [x, y, z, qx, qy, qz, qw], and a matrix is three rows of four numbers.
const matrixOf = ([x, y, z, a, b, c, w], [i, j, k] = [1, 1, 1]) => [
  i * (1 - 2 * (b * b + c * c)), j * 2 * (a * b - c * w), k * 2 * (a * c + b * w), x,
  i * 2 * (a * b + c * w), j * (1 - 2 * (a * a + c * c)), k * 2 * (b * c - a * w), y,
  i * 2 * (a * c - b * w), j * 2 * (b * c + a * w), k * (1 - 2 * (a * a + b * b)), z,
];
const compose = (m, n) => m.map((_, at) => {
  const row = at - at % 4, column = at % 4;
  return m[row] * n[column] + m[row + 1] * n[4 + column] + m[row + 2] * n[8 + column] + (column === 3 ? m[at] : 0);
});
const apply = (m, [x, y, z]) => [0, 4, 8].map(row => m[row] * x + m[row + 1] * y + m[row + 2] * z + m[row + 3]);
const apart = (m, n) => Math.hypot(m[3] - n[3], m[7] - n[7], m[11] - n[11]);
const css = ([r, g, b]) => `rgb(${255 * r} ${255 * g} ${255 * b})`;

class SceneView {
  static DISTANCE = 3.2;  // m. It zooms by its focal length, so that nothing gets behind the eye.
  static CORNERS = [0, 1, 2, 3, 4, 5, 6, 7].map(n => [1, 2, 4].map(bit => n & bit ? 0.5 : -0.5));
  models = {};
  layers = {};
  frames = {};
  focus = [0.6, 0, 0];
  yaw = -0.5;
  pitch = 0.55;
  zoom = 1;
  subject = null;  // This object's label always gives its estimate's error. Others' do if it is large.
  isOnlySurveyed = false;  // A log of format 1 has no estimates between its surveys.
  pins = [];  // Each has a `pose`, a `label` and a CSS `colour`.
  onpick = null;  // It is given the item that was clicked, its layer, and the point on it.

  constructor(canvas) {
    this.canvas = canvas;
    this.raster = new Raster();
    this.switches = Object.fromEntries([...document.querySelectorAll("[data-layer]")].map(box => [box.dataset.layer, box]));
    for (const box of Object.values(this.switches)) box.onchange = () => this.redraw();
    for (const button of canvas.parentNode.querySelectorAll("button")) {
      button.onclick = () => {
        if (button.dataset.turn) [this.yaw, this.pitch] = button.dataset.turn.split(",").map(Number);
        this.magnify(button.dataset.zoom ?? 1);
      };
    }
    let last = null, dragged = 0;
    canvas.onpointerdown = event => { last = event, dragged = 0, canvas.setPointerCapture(event.pointerId); };
    canvas.onpointermove = event => {
      if (!last || !event.buttons) return;
      const across = event.clientX - last.clientX, down = event.clientY - last.clientY;
      last = event, dragged += Math.hypot(across, down);
      this.yaw -= across / 150;
      this.pitch = Math.min(Math.max(this.pitch + down / 150, 0.02), 1.55);
      this.redraw();
    };
    canvas.onclick = event => dragged < 5 && this.pick(event.offsetX, event.offsetY);
    canvas.onwheel = event => {  // The wheel alone is the page's. A pinch comes with Ctrl.
      if (event.ctrlKey) event.preventDefault(), this.magnify(Math.exp(-event.deltaY / 300));
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  // Takes in the models of an update, and offers a switch for each layer that has something.
  learn({ models, layers }) {
    for (const [name, surfaces] of Object.entries(models)) {
      this.models[name] = surfaces.map(surface => Raster.surface(surface, () => this.redraw()));
    }
    for (const [name, items] of Object.entries(layers)) {
      if (items.length && this.switches[name]) this.switches[name].parentNode.hidden = false;
    }
  }

  magnify(factor) {
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.4), 5);
    this.redraw();
  }

  // Draws quickly now, and finely once nothing has changed for a moment.
  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      this.draw(1);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.draw(2), 250);
    });
  }

  project(point, scale = 1) {
    const [x, y, z] = apply(this.viewFromBase, point), { clientWidth, clientHeight } = this.canvas;
    return [scale * (clientWidth / 2 + this.focal * x / z), scale * (clientHeight / 2 + this.focal * y / z)];
  }

  pick(x, y) {
    const { image, owners, nearness } = this.raster, scale = image.width / this.canvas.clientWidth;
    const at = Math.floor(y * scale) * image.width + Math.floor(x * scale), hit = this.shown[owners[at]];
    if (!hit || !this.onpick) return;
    const ray = [(x - this.canvas.clientWidth / 2) / this.focal, (y - this.canvas.clientHeight / 2) / this.focal, 1];
    const m = this.viewFromBase, offset = ray.map((value, row) => value / nearness[at] - m[4 * row + 3]);
    this.onpick(hit.item, hit.layer, [0, 1, 2].map(i => m[i] * offset[0] + m[4 + i] * offset[1] + m[8 + i] * offset[2]));
  }

  draw(scale) {
    const { canvas, raster } = this, width = canvas.clientWidth, height = canvas.clientHeight;
    if (!width || !this.layers.workcell) return;
    this.aim(width, height);
    this.shown = Object.entries(this.layers).flatMap(([layer, items]) => this.switches[layer]?.checked === false ? [] : items
      .filter(item => item.frame === "base" || this.frames[item.frame]?.[2] > -3)  // People wait far below.
      .map(item => {
        const own = matrixOf(item.pose, item.size);
        return { item, layer, matrix: item.frame === "base" ? own : compose(matrixOf(this.frames[item.frame]), own) };
      }));
    const hasTruth = this.shown.some(({ layer }) => layer === "truth");
    raster.clear(Math.round(width * scale), Math.round(height * scale));
    this.drawSolids(scale, hasTruth);
    this.buffer ??= document.createElement("canvas");
    [this.buffer.width, this.buffer.height] = [raster.image.width, raster.image.height];
    this.buffer.getContext("2d").putImageData(raster.image, 0, 0);
    const density = Math.max(devicePixelRatio, 1), pen = canvas.getContext("2d");
    [canvas.width, canvas.height] = [width * density, height * density];
    pen.scale(density, density);
    pen.drawImage(this.buffer, 0, 0, width, height);
    this.drawLines(pen);
    this.drawLabels(pen, hasTruth);
  }

  aim(width, height) {
    const { yaw, pitch } = this, [sy, cy, sp, cp] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
    const turn = [-sy, cy, 0, 0, cy * sp, sy * sp, -cp, 0, -cy * cp, -sy * cp, -sp, SceneView.DISTANCE];
    this.viewFromBase = compose(turn, matrixOf([...this.focus.map(value => -value), 0, 0, 0, 1]));
    this.focal = this.zoom * SceneView.DISTANCE * Math.min(width / 1.1, height / 1.05);
  }

  drawSolids(scale, hasTruth) {
    const paint = (item, matrix, style) => this.models[item.model]?.forEach(surface =>
      this.raster.draw(surface, compose(this.viewFromBase, matrix), this.focal * scale, style));
    const isClear = item => item.colour?.[3] < 1;
    const solids = [...this.shown.entries()].filter(([, { item, layer }]) => !isClear(item) && !(hasTruth && layer === "estimates"));
    for (const [owner, { item, matrix }] of solids) paint(item, matrix, { owner, colour: item.colour });

    const onto = this.shown.findIndex(({ layer }) => layer === "workcell"), table = this.shown[onto].matrix;
    const top = apply(table, [0, 0, 0.5])[2], flatten = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, top];
    for (let k = -15; k <= 15; k++) {
      this.raster.rule(this.project([k / 10, -1.5, top], scale), this.project([k / 10, 1.5, top], scale), onto);
      this.raster.rule(this.project([-1.5, k / 10, top], scale), this.project([1.5, k / 10, top], scale), onto);
    }
    for (const [, { item, matrix }] of solids) {  // Shadows fall straight down, to show what is over what.
      if (item.model !== "base" && item.model !== "box") paint(item, compose(flatten, matrix), { onto });
    }
    const tints = Object.keys(this.layers);
    for (const { item, layer, matrix } of this.shown.filter(({ item }) => isClear(item))) {
      paint(item, matrix, { colour: item.colour, tint: 2 << tints.indexOf(layer) % 7 });
    }
  }

  drawLines(pen) {
    const stroke = (matrix, points, colour, weight) => {
      pen.beginPath();
      for (const point of points) pen.lineTo(...this.project(apply(matrix, point)));
      [pen.strokeStyle, pen.lineWidth] = [colour, weight];
      pen.stroke();
    };
    const { CORNERS } = SceneView;
    for (const { item, layer, matrix } of this.shown) {
      if (item.line) stroke(matrix, item.line, css(item.colour), 2.5);
      if (layer !== "estimates") continue;
      for (const [n, corner] of CORNERS.entries()) {
        for (const bit of [1, 2, 4]) if (!(n & bit)) stroke(matrix, [corner, CORNERS[n | bit]], "#1a73f2cc", 1);
      }
    }
  }

  drawLabels(pen, hasTruth) {
    const of = name => this.shown.filter(({ layer }) => layer === name), taken = [];
    const write = (text, [x, y], colour, fill, lift) => {
      const { clientWidth, clientHeight } = this.canvas, width = pen.measureText(text).width + 10;
      if (x < 0 || x > clientWidth || y < 0 || y > clientHeight) return;
      const left = Math.min(Math.max(x - width / 2, 2), clientWidth - width - 2);
      let top = y - lift - 9;
      while (taken.some(([l, t, w]) => left < l + w && l < left + width && Math.abs(t - top) < 20)) top -= 5 * Math.sign(lift);
      taken.push([left, top, width]);
      [pen.strokeStyle, pen.lineWidth, pen.fillStyle] = [fill === "#fffe" ? "#1d233088" : fill, 1, fill];
      pen.beginPath(), pen.moveTo(x, y), pen.lineTo(x, top + 9), pen.stroke();
      pen.beginPath(), pen.roundRect(left, top, width, 18, 4), pen.fill();
      pen.fillStyle = colour;
      pen.fillText(text, left + 5, top + 13);
    };
    pen.font = "600 12px system-ui, sans-serif";
    for (const { pose, label, colour } of this.pins) {
      const at = this.project(pose);
      [pen.strokeStyle, pen.lineWidth] = [colour, 3];
      pen.beginPath(), pen.arc(...at, 20, 0, 7), pen.stroke();
      write(label, [at[0], at[1] - 20], "#fff", colour, 20);
    }
    pen.font = "12px system-ui, sans-serif";
    const paired = new Set();
    for (const { item, layer, matrix } of [...of("truth"), ...this.shown.filter(({ layer }) => layer !== "truth")]) {
      if (!item.label || paired.has(item)) continue;
      let text = item.label;
      if (layer === "truth") {  // The robot's estimate of it shares its label.
        const [seen] = of("estimates").filter(other => [text, "unknown thing"].includes(other.item.label)).sort((a, b) => apart(a.matrix, matrix) - apart(b.matrix, matrix));
        const gap = seen && apart(seen.matrix, matrix);
        if (gap < 0.08) paired.add(seen.item);
        // A held object moves between the readings of its two poses, so that gap is no error.
        if (gap < 0.08 && seen.item.frame === "base" && (gap > 0.005 || text === this.subject)) text += `, seen ${(1000 * gap).toFixed(0)} mm off`;
      } else if (layer === "estimates" && hasTruth) {
        text += this.isOnlySurveyed ? ", at the last survey" : ", as believed";
      }
      const at = this.project(apply(matrix, [0, 0, 0]));
      if (item.line) write(text, at, "#fff", css(item.colour), -26);
      else write(text, at, layer === "workcell" ? "#5d6572" : "#1d2330", "#fffe", layer === "workcell" ? -20 : this.focal / 36);
    }
  }
}
