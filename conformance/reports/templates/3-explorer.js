// The Cases section, drawn from the URL alone.
const form = document.getElementById("filters");
const part = (id) => document.getElementById(id);
const PAGE = 100;
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\"'\"'")}'`);

function command(text) {
  const [line, button] = [el("pre", {}, text), el("button", { type: "button" }, "Copy")];
  button.onclick = async () => {
    getSelection().selectAllChildren(line);
    button.textContent = await navigator.clipboard?.writeText(text).then(() => "Copied", () => "") || "Selected";
  };
  return el("div", { class: "command" }, line, button);
}

function casePanel(item, columns) {
  return [el("h3", {}, el("code", {}, item.id)), ...columns.filter((column) => item.cells[column]).map((column) => {
    const [cell, { label, commands }] = [item.cells[column], data.columns[column]];
    const rows = checksOf(item, column).map((check) => el("tr", {}, [
      check.name, check.state, check.state === "n/a" ? "" : check.value >= 1e5 ? check.value.toExponential() : check.value ?? "not finite", check.limit,
      check.index.length ? `[${check.index.join(", ")}]` : "", check.failing || "",
    ].map((text) => el("td", {}, String(text)))));
    return el("div", {},
      el("h3", {}, `${label}: `, mark(cell.state), ` (${cell.verdict}, ${cell.outcome})`),
      cell.message && el("pre", {}, cell.message),
      rows.length > 0 && el("div", { class: "scroll" }, table("", ["check", "state", "value", "limit", "worst at", "failing"], rows)),
      cell.retry && el("p", {}, `Second attempt: ${cell.retry}`),
      cell.gap && el("p", {}, "Gap: ", el("a", { href: linkTo({ gap: cell.gap }) }, cell.gap)),
      commands.map((text) => command(text.replace(/(id=)?CASE_ID/, (_, key = "") => quoted(key + item.id)))));
  })];
}

function caseList(items, columns, now, shown) {
  const rows = items.slice(0, shown).map((item) => el("tr", {},
    el("td", {}, el("a", { href: linkTo({ ...now, case: item.id }) }, el("code", {}, item.id))),
    columns.map((column) => item.cells[column]).map((cell) => (
      cell ? el("td", { class: cell.state }, mark(cell.state)) : el("td", { class: "none" }, "· not measured")))));
  const more = el("button", { type: "button" }, "Show more");
  more.onclick = () => caseList(items, columns, now, shown + 5 * PAGE);
  part("list").replaceChildren(table("", ["case", ...columns.map((column) => data.columns[column].label)], rows), items.length > shown ? more : "");
}

let drawing = 0;
async function draw(move) {
  const [now, turn] = [view(), ++drawing];
  if (now.gap) {
    const entry = [...document.querySelectorAll(".gap")].find((gap) => gap.dataset.gap === now.gap);
    entry?.setAttribute("open", "");
    entry?.firstElementChild.focus();
    return;
  }
  for (const field of form.elements) field.value = now[field.name] ?? "";
  if (!Object.keys(now).length) {
    for (const id of ["case", "charts", "list"]) part(id).replaceChildren();
    part("count").textContent = "Choose an op or a filter.";
    return;
  }
  const every = [...data.columns.keys()];
  const chosen = every.filter((column) => data.columns[column].label === now.target);
  const columns = chosen.length ? chosen : every;
  const ops = Object.hasOwn(data.ops, now.op) ? [now.op] : Object.keys(data.ops);
  const all = (await Promise.all(ops.map(casesOf))).flat();
  if (turn !== drawing) return;

  const items = all.filter((item) => matches(item, columns, now));
  for (const item of items) {
    item.rank = Math.min(...columns.map((column) => STATE_ORDER.indexOf(item.cells[column]?.state ?? "unsupported")));
    item.size ??= product(sizesOf(item.shape));
  }
  items.sort((a, b) => a.rank - b.rank || a.size - b.size);
  const open = all.find((item) => item.id === now.case);
  part("case").replaceChildren(...(open ? casePanel(open, columns) : []));
  part("charts").replaceChildren(...(now.op && items.length ? [
    el("h3", {}, "Size against kind: the worst result of each"), ...heatMaps(items, columns, now),
    el("h3", {}, "Error over the limit: each case's worst check"), errorPlot(items, columns)] : []));
  part("count").textContent = `${items.length.toLocaleString("en")} of ${all.length.toLocaleString("en")} cases, worst and smallest first.`;
  caseList(items, columns, now, PAGE);
  if (move) {
    part(open ? "case" : "explorer").focus({ preventScroll: true });
    part(open ? "case" : "explorer").scrollIntoView();
  }
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  history.replaceState(null, "", linkTo(Object.fromEntries(new FormData(form))));
  draw(false);
};
addEventListener("hashchange", () => draw(true));
draw(true);
