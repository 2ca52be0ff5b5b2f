const data = JSON.parse(document.getElementById("data").textContent);
const [list, source, ir, whole] = ["steps", "source", "ir", "whole"].map((id) => document.getElementById(id));
const [CONTEXT, MOST_AT_ONCE] = [3, 400];
let current = 0;
let place = data.guilty;

const unpacked = new Map();
function contentOf(number) {
  while (number >= 0 && !data.steps[number].packed) number--;
  if (number < 0) return { lines: [], places: [], kept: null, types: {} };
  if (!unpacked.has(number)) {
    const bytes = Uint8Array.from(atob(data.steps[number].packed), (each) => each.charCodeAt(0));
    unpacked.set(number, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return unpacked.get(number);
}

// Each row is a line of this step's IR, or one that it removed.
async function rowsOf(number) {
  const content = await contentOf(number);
  const row = (from, at, mark) => ({ text: from.lines[at], place: from.places[at], types: from.types, at, mark });
  if (!content.kept || !data.steps[number].packed) return content.lines.map((_, at) => row(content, at, ""));
  const [earlier, rows] = [await contentOf(number - 1), []];
  let [last, added] = [-1, []];
  const catchUp = (next) => {
    while (++last < next) rows.push(row(earlier, last, "removed"));
    added.forEach((each) => rows.push(each));
    added = [];
  };
  content.kept.forEach((step, at) => {
    if (!step) return added.push(row(content, at, "added"));
    catchUp(last + step);
    rows.push(row(content, at, ""));
  });
  catchUp(earlier.lines.length);
  return rows;
}

function withLayouts(text, types) {
  const found = Object.keys(types).map((type) => [text.indexOf(type), type]).filter(([at]) => at >= 0);
  if (!found.length) return [text];
  const [at, type] = found.reduce((a, b) => (b[0] < a[0] ? b : a));
  const button = make("button", { title: "Draw this layout", className: "type" }, type);
  button.dataset.layout = types[type];
  return [text.slice(0, at), button, ...withLayouts(text.slice(at + type.length), types)];
}

function lineOf(label, parts, ownPlace, mark = "") {
  const line = make("div", { className: `line ${mark}` }, make("span", { className: "number" }, label), ...parts);
  if (ownPlace >= 0) line.dataset.place = ownPlace;
  line.classList.toggle("linked", ownPlace >= 0 && ownPlace === place);
  return line;
}

function elementOf({ text, place, types, at, mark }) {
  const label = { added: "+", removed: "−" }[mark] ?? at + 1;
  return lineOf(label, text.includes("#") ? withLayouts(text, types) : [text], place, mark);
}

// Long runs are laid out as they come into view, and folded ones on a click.
const onScreen = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && target.unfold()),
  { root: ir, rootMargin: "800px" });

function shown(rows) {
  const pieces = [];
  for (let start = 0; start < rows.length; start += MOST_AT_ONCE) {
    const [piece, own] = [make("div", { className: "later" }), rows.slice(start, start + MOST_AT_ONCE)];
    piece.style.height = `${17 * own.length}px`;
    Object.assign(piece, { rows: own, unfold: () => piece.replaceWith(...own.map(elementOf)) });
    onScreen.observe(piece);
    pieces.push(piece);
  }
  return rows.length > MOST_AT_ONCE ? pieces : rows.map(elementOf);
}

function folded(rows) {
  const button = make("button", { className: "fold" }, `⋯ ${rows.length} unchanged lines`);
  button.addEventListener("click", () => {
    button.replaceWith(...shown(rows));
    ir.focus({ preventScroll: true });
  });
  return button;
}

async function showStep(number, scroll = true) {
  current = number;
  const [step, rows] = [data.steps[number], await rowsOf(number)];
  if (current !== number) return;
  list.querySelectorAll("button").forEach((each, at) => (at === number ? each.setAttribute("aria-current", "step") : each.removeAttribute("aria-current")));
  const isFailure = "failure" in step;
  document.getElementById("step").textContent = `${number}  ${step.name}: ${step.words || "no change"}${isFailure ? ", on this input" : ""}`;
  const isOpen = rows.map(() => true);
  if (!whole.checked && rows.some((each) => each.mark)) {
    isOpen.fill(false);
    rows.forEach((each, at) => {
      if (each.mark || (place >= 0 && each.place === place)) isOpen.fill(true, Math.max(at - CONTEXT, 0), at + CONTEXT + 1);
    });
  }
  onScreen.disconnect();
  const pieces = isFailure ? [make("div", { className: "failure" }, step.failure)] : [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    while (end < rows.length && isOpen[end] === isOpen[start]) end++;
    const run = rows.slice(start, end);
    (isOpen[start] || run.length < 2 ? shown(run) : [folded(run)]).forEach((each) => pieces.push(each));
  }
  ir.replaceChildren(...pieces);
  const count = rows.filter((each) => each.place === place && each.mark !== "removed").length;
  document.getElementById("linked").textContent = place < 0 ? "Click a line to follow it; click a type to draw its layout." : `${count} lines come from the marked source line.`;
  if (scroll) scrollToLinked(isFailure);
  history.replaceState(null, "", `#${number}`);
}

function scrollToLinked(stayOnTop) {
  const isLinked = (each) => each.classList.contains("linked") || each.rows?.some((row) => row.place === place);
  if (place >= 0 && !stayOnTop) [...ir.children].find(isLinked)?.unfold?.();
  const line = stayOnTop ? null : ir.querySelector(".linked");
  ir.scrollTo(0, line ? line.offsetTop - ir.clientHeight / 3 : 0);
}

function follow(chosen, fromSource) {
  place = chosen === place && fromSource === "click" ? -1 : chosen;
  for (const line of document.querySelectorAll("[data-place]")) line.classList.toggle("linked", +line.dataset.place === place);
  source.querySelector(".linked")?.scrollIntoView({ block: "nearest", inline: "start" });
  if (fromSource) showStep(current);
  else document.getElementById("linked").textContent = "";
}

function draw(number) {
  const [{ form, show }, row] = [palette("warp"), make("div", { className: "row" })];
  const drawing = data.layouts[number];
  document.getElementById("drawing").replaceChildren(form, row);
  show(row, [{ ...drawing, caption: `${drawing.shape.join("x")}: ${drawing.caption}` }]);
  document.querySelector("dialog").showModal();
}

data.steps.forEach((step, number) => {
  const button = make("button", { className: "failure" in step ? "failed" : "" }, `${number} ${step.name}`, make("small", {}, step.words));
  button.addEventListener("click", () => showStep(number));
  if (!step.words && data.steps[number - 1].words) {
    const after = data.steps.findIndex((each, at) => at > number && each.words);
    list.append(make("li", { className: "folded" }, `⋯ ${(after < 0 ? data.steps.length : after) - number} unchanged`));
  }
  list.append(make("li", { className: step.words ? "" : "same" }, button));
});
for (const file of data.files) {
  source.append(make("div", { className: "file" }, file.name));
  file.lines.forEach(([number, text, ownPlace], at) => {
    if (at && number > file.lines[at - 1][0] + 1) source.append(lineOf("⋯", [], -1));
    source.append(lineOf(number, [text], ownPlace));
  });
}

function onArrows(element, items, isCurrent, choose) {
  element.addEventListener("keydown", (event) => {
    const [step, all] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], items()];
    const at = all.findIndex(isCurrent);
    const next = { Home: all[0], End: all.at(-1) }[event.key] ?? (step && all[at < 0 ? 0 : at + step]);
    if (!next) return;
    event.preventDefault();
    choose(next);
  });
}
const visibleSteps = () => [...list.querySelectorAll("button")].filter((each) => each.offsetParent);
onArrows(list, visibleSteps, (each) => each === document.activeElement, (each) => (each.focus(), each.click()));
onArrows(source, () => [...source.querySelectorAll("[data-place]")], (each) => +each.dataset.place === place, (each) => follow(+each.dataset.place, "key"));
for (const pane of [source, ir]) {
  pane.addEventListener("click", ({ target }) => {
    const line = target.closest("[data-place]");
    if (target.dataset.layout) draw(+target.dataset.layout);
    else if (line && !getSelection().toString()) follow(+line.dataset.place, pane === source && "click");
  });
}
whole.addEventListener("change", () => showStep(current));
document.getElementById("unchanged").addEventListener("change", ({ target }) => list.classList.toggle("all", target.checked));

const asked = location.hash.slice(1);
const failing = data.steps.findIndex((each) => "failure" in each);
await showStep(/^\d+$/.test(asked) && data.steps[+asked] ? +asked : Math.max(failing, 0));
list.querySelector("[aria-current]").focus();
source.querySelector(".linked")?.scrollIntoView({ block: "center", inline: "start" });
