// An op's heat map of size against kind, and its plot of error against the limit.
const sizesOf = (shape) => shape.split("x").map(Number);
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

// By the matrix first and then the batch, so that a boundary in either falls between neighbours.
function shapeOrder(a, b) {
  const key = (sizes) => [Math.max(...sizes.slice(-2)), product(sizes.slice(-2)), sizes.at(-1), product(sizes), sizes.length];
  const [x, y] = [key(sizesOf(a)), key(sizesOf(b))];
  return x.map((value, at) => value - y[at]).find((step) => step) ?? 0;
}

// Shapes that are run with many kinds get a map of their own, which the sparse ones would only spread out.
function heatMaps(items, columns, now) {
  const kinds = new Map();
  for (const item of items) kinds.set(item.shape, (kinds.get(item.shape) ?? new Set()).add(item.kind));
  const parts = [true, false].map((dense) => items.filter((item) => kinds.get(item.shape).size > 5 === dense));
  return parts.filter((part) => part.length).map((part) => heatMap(part, columns, now));
}

function heatMap(items, columns, now) {
  const worst = new Map();
  for (const item of items) {
    for (const cell of columns.map((column) => item.cells[column]).filter(Boolean)) {
      const key = `${item.kind}/${item.shape}`;
      worst.set(key, Math.min(worst.get(key) ?? Infinity, STATE_ORDER.indexOf(cell.state)));
    }
  }
  const kinds = [...new Set(items.map((item) => item.kind))].sort();
  const shapes = [...new Set(items.map((item) => item.shape))].sort(shapeOrder).slice(0, 400);
  const rows = kinds.map((kind) => el("tr", {}, el("th", { scope: "row" }, kind), shapes.map((shape) => {
    const state = STATE_ORDER[worst.get(`${kind}/${shape}`)];
    if (!state) return el("td", {});
    const title = `${kind} ${shape}: ${labelOf(state)}`;
    const href = linkTo({ ...now, case: "", text: `/${kind}/${shape}/` });
    // The list below holds the same cases, so only failures are stops for the keyboard.
    const tabindex = isFailure({ state }) ? 0 : -1;
    return el("td", { class: state }, el("a", { href, title, "aria-label": title, tabindex }, symbolOf(state)));
  })));
  return el("div", { class: "scroll", tabindex: 0 }, table("heat", ["", ...shapes.map((shape) => el("span", {}, shape))], rows));
}

function errorPlot(items, columns) {
  const [left, right, top, bottom, lowest, highest] = [78, 880, 14, 250, -4, 6];
  const widest = Math.ceil(items.reduce((most, item) => Math.max(most, Math.log2(Math.max(...sizesOf(item.shape)) || 1)), 1));
  const x = (power) => Math.round(left + 10 + ((right - left - 20) * power) / widest);
  const y = (power) => Math.round(bottom - ((bottom - top) * (Math.min(Math.max(power, lowest), highest) - lowest)) / (highest - lowest));
  const points = new Map();
  for (const item of items) {
    for (const column of columns.filter((column) => item.cells[column])) {
      const counted = checksOf(item, column).filter((check) => check.state === "fail" || (check.state === "pass" && check.limit));
      if (!counted.length) continue;
      const ratio = Math.max(...counted.map((check) => (check.value ?? Infinity) / check.limit));
      const { state } = item.cells[column];
      const at = { x: x(Math.log2(Math.max(...sizesOf(item.shape), 1))), y: y(Math.log10(ratio)) + 4 };
      points.set(`${at.x >> 2} ${at.y >> 2} ${state}`, { at, state, title: `${data.columns[column].label} ${item.id}` });
    }
  }
  const levels = [[lowest, "≤ 0.0001"], [-2, "0.01"], [0, "the limit"], [2, "100"], [4, "10,000"], [highest, "≥ 1e6, NaN"]];
  const ticks = [...Array(widest + 1).keys()].filter((power) => power % Math.ceil(widest / 9) === 0);
  return svg("svg", { viewBox: "0 0 900 290", role: "img", "aria-label": "Each case's worst check over its limit, by longest axis" },
    levels.map(([power, label]) => [
      svg("line", { x1: left, x2: right, y1: y(power), y2: y(power), class: power ? "" : "limit" }),
      svg("text", { x: left - 6, y: y(power) + 4, "text-anchor": "end" }, label)]),
    ticks.map((power) => svg("text", { x: x(power), y: bottom + 20, "text-anchor": "middle" }, (2 ** power).toLocaleString("en"))),
    svg("text", { x: (left + right) / 2, y: bottom + 37, "text-anchor": "middle" }, "longest axis"),
    [...points.values()].map(({ at, state, title }) => (
      svg("text", { ...at, class: state, "text-anchor": "middle" }, state === "pass" ? "•" : symbolOf(state), svg("title", {}, title)))));
}
