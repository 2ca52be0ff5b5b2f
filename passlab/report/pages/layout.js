// Draws layouts from their bases. A basis is an index into the flattened tensor, and an element is an XOR of bases.
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const colour = (number) => `hsl(${(209 + number * 137.5) % 360} 70% ${72 + 9 * ((number >> 3) % 2)}%)`;
const [LEFT, TOP] = [44, 30];

class Picture {
  constructor(drawing) {
    Object.assign(this, drawing);
    this.size = this.shape.reduce((a, b) => a * b, 1);
    this.columns = this.shape.length > 1 ? this.shape.at(-1) : Math.min(this.size, 32);
    this.rows = this.size / this.columns;
    this.side = Math.max(Math.min(Math.floor(352 / this.columns), Math.floor(900 / this.rows), 28), 2);
    this.canvas = make("canvas", { tabIndex: 0, role: "img", ariaLabel: `${this.caption}; arrow keys move` });
    this.legend = make("div", { className: "legend" });
    this.figure = make("figure", {}, make("figcaption", {}, this.caption), this.canvas, this.legend);
    this.solve();
  }

  // Gaussian elimination gives each element's first holder, and the bases that only repeat elements.
  solve() {
    const pivots = new Map();
    const reduce = (element, place) => {
      while (element && pivots.has(Math.clz32(element))) {
        const pivot = pivots.get(Math.clz32(element));
        [element, place] = [element ^ pivot[0], place ^ pivot[1]];
      }
      return [element, place];
    };
    this.repeats = [];
    Object.values(this.bases).flat().forEach((basis, bit) => {
      const [element, place] = reduce(basis, 1 << bit);
      if (element) pivots.set(Math.clz32(element), [element, place]);
      else this.repeats.push(place);
    });
    this.holder = (element) => {
      let [rest, place] = reduce(element, 0);
      if (rest) return null;
      const found = {};
      for (const [name, bases] of Object.entries(this.bases)) {
        found[name] = place & ((1 << bases.length) - 1);
        place >>= bases.length;
      }
      if ("offset" in found) {
        found.offset += this.padding.reduce((sum, [every, more]) => sum + Math.floor(found.offset / every) * more, 0);
        found.bank = Math.floor((found.offset * Math.max(this.bits, 8)) / 32) % 32;
      }
      return found;
    };
  }

  draw(by, chosen) {
    const { canvas, side, columns, rows } = this;
    const key = "offset" in this.bases ? "bank" : "col" in this.bases ? "row" : by;
    const [width, height] = [Math.max(LEFT + columns * side + 14, 150), TOP + rows * side + 6];
    const scale = Math.min(devicePixelRatio, 2);
    Object.assign(canvas, { width: width * scale, height: height * scale }).style.width = `${width}px`;
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    Object.assign(pen, { font: "9px sans-serif", textAlign: "center", textBaseline: "middle" });
    const [numbers, gap] = [new Set(), side > 4 ? 1 : 0];
    for (let element = 0; element < this.size; element++) {
      const number = this.holder(element)?.[key];
      if (number === undefined) continue;
      const [x, y] = this.corner(element);
      numbers.add(number);
      pen.fillStyle = colour(number);
      pen.fillRect(x, y, side - gap, side - gap);
      pen.fillStyle = "#000";
      if (side >= 14) pen.fillText(number, x + side / 2, y + side / 2);
    }
    this.drawAxes(pen);
    if (chosen !== undefined) pen.strokeRect(...this.corner(chosen).map((each) => each - 1.5), side + 2, side + 2);
    const swatches = [...numbers].sort((a, b) => a - b).slice(0, 64).map((each) => {
      const swatch = make("span", {}, each);
      swatch.style.background = colour(each);
      return swatch;
    });
    const copies = this.repeats.length ? ` (the first of ${2 ** this.repeats.length} holders)` : "";
    this.legend.replaceChildren(make("b", {}, key + copies), ...swatches, numbers.size > 64 ? "…" : "");
  }

  drawAxes(pen) {
    const { side, columns, rows, shape } = this;
    const every = (room) => 2 ** Math.max(Math.ceil(Math.log2(room / side)), 0);
    Object.assign(pen, { fillStyle: "#333", font: "10px sans-serif" });
    for (let at = 0; at < columns; at += every(24)) pen.fillText(at, LEFT + (at + 0.5) * side, TOP - 7);
    pen.textAlign = "right";
    const label = (row) => (shape.length > 1 ? this.index(row * columns).slice(0, -1).join(",") : row * columns);
    for (let at = 0; at < rows; at += every(14)) pen.fillText(label(at), LEFT - 4, TOP + (at + 0.5) * side);
    pen.textAlign = "left";
    const down = shape.slice(0, -1).map((_, axis) => axis).join(",");
    pen.fillText(`dim ${shape.length - 1} →`, LEFT + 10, 7);
    if (down) pen.fillText(`dim ${down} ↓`, 0, 7);
  }

  corner(element) {
    return [LEFT + (element % this.columns) * this.side, TOP + Math.floor(element / this.columns) * this.side];
  }

  index(element) {
    return this.shape.map((side, axis) => Math.floor(element / this.shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % side);
  }

  elementAt({ offsetX, offsetY }) {
    const zoom = parseFloat(this.canvas.style.width) / this.canvas.clientWidth;
    const [column, row] = [offsetX * zoom - LEFT, offsetY * zoom - TOP].map((each) => Math.floor(each / this.side));
    return column >= 0 && column < this.columns && row >= 0 && row < this.rows ? row * this.columns + column : undefined;
  }

  told(element) {
    const holder = this.holder(element) ?? {};
    const names = ["block", "warp", "lane", "register", "offset", "bank", "row", "col"];
    const shown = names.filter((name) => name in holder && (name !== "block" || this.bases.block.length));
    return shown.map((name) => `${name} ${holder[name]}`).join(", ") || "nobody";
  }
}

// The controls for any number of rows of pictures. The pictures of one row show one tensor, and are pointed at together.
function palette(by) {
  const status = make("output", {}, "Point at an element, or use the arrow keys on a picture, to see who holds it.");
  const choices = ["warp", "lane", "register"].map((value) =>
    make("label", {}, make("input", { type: "radio", name: "by", value, checked: value === by }), ` ${value}`));
  const form = make("form", { className: "colours" }, "Colour by ", ...choices, status);
  const rows = [];
  form.addEventListener("change", ({ target }) => {
    by = target.value;
    rows.forEach((redraw) => redraw());
  });
  const show = (holder, drawings) => {
    const pictures = drawings.map((each) => new Picture(each));
    let chosen;
    const redraw = () => pictures.forEach((each) => each.draw(by, each.size === pictures[0].size ? chosen : undefined));
    const choose = (picture, element) => {
      if (element === undefined || element === chosen || element < 0 || element >= picture.size) return;
      chosen = element;
      const alike = pictures.filter((each) => each.size === picture.size);
      status.textContent = `[${picture.index(element).join(", ")}]  ${alike.map((each) => each.told(element)).join("  |  ")}`;
      redraw();
    };
    for (const picture of pictures) {
      picture.canvas.addEventListener("pointermove", (event) => choose(picture, picture.elementAt(event)));
      picture.canvas.addEventListener("keydown", (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -picture.columns, ArrowDown: picture.columns }[event.key];
        if (!step) return;
        event.preventDefault();
        choose(picture, chosen === undefined ? 0 : chosen + step);
      });
    }
    holder.replaceChildren(...pictures.map((each) => each.figure));
    rows.push(redraw);
    redraw();
  };
  return { form, show };
}
