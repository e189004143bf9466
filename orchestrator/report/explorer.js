// The controls of a report. Their data is described in explorer.py. Text only ever enters the page as text.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fillSelect(select, entries, chosen) {
  select.replaceChildren(...entries.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

// Setting options, and seeing the prediction

const OUTCOMES = {
  failed: "This configuration failed when it was tried.",
  "cut short": "This configuration was stopped, since it had already lost.",
};

// Returns the function that shows a configuration by its place.
function showPredictions({ options, metrics, chances, risky, outcomes, baseline, isWhole }) {
  const count = metrics[0].values.length;
  const controls = options.filter((column) => column.texts.length + column.places.includes(-1) > 1);
  let current = 0;
  let chosen = []; // the controls that the reader has set, the latest first

  // The configuration with this value that keeps what the reader has set, as far as any does, and that changes
  // the fewest and least important other options. So setting each control in turn reaches any configuration.
  function nearest(changed, place) {
    let rows = [...Array(count).keys()].filter((row) => changed.places[row] === place);
    chosen = chosen.filter((column) => {
      const keeping = rows.filter((row) => column.places[row] === column.places[current]);
      if (keeping.length) rows = keeping;
      return keeping.length;
    });
    chosen.unshift(changed);
    let [best, least] = [current, Infinity];
    for (const row of rows) {
      let distance = 0;
      controls.forEach((column, rank) => {
        const [from, to] = [column.places[current], column.places[row]];
        if (from < 0 || to < 0 || from === to) return;
        distance += 1 + 1 / (rank + 2) + Math.abs(from - to) / (1000 * column.texts.length);
      });
      if (distance < least) [best, least] = [row, distance];
    }
    return best;
  }

  function against(metric, row) {
    if (baseline === null || row === baseline || outcomes[row] || outcomes[baseline]) return "";
    const [value, usual] = [metric.values[row], metric.values[baseline]];
    if (!(value * usual > 0)) return "";
    const share = Math.abs(value / usual - 1).toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
    const className = (value < usual) !== (metric.goal === "min") ? "loss" : risky.includes(row) ? "" : "gain";
    const change = element("b", { className }, `${share} ${value < usual ? "less" : "more"}`);
    return element("p", {}, change, " than the baseline");
  }

  function show(row, changed) {
    const isMoved = (column) =>
      column !== changed && column.places[row] !== column.places[current] && column.places[row] >= 0;
    const moved = changed ? controls.filter(isMoved).map((column) => column.words[column.places[row]]) : [];
    byId("moved").textContent = moved.length ? `This also set ${moved.join(" ")}` : "";
    current = row;
    if (!changed) chosen = [];
    for (const column of controls) column.select.value = column.places[row];
    byId("prediction").replaceChildren(
      outcomes[row] ? element("p", { className: "wide loss" }, element("b", {}, OUTCOMES[outcomes[row]])) : "",
      ...metrics.filter((metric) => !outcomes[row] || metric.sources[row] !== "predicted").map((metric) => {
        const figure = element("p", { className: "figure" }, metric.texts[row]);
        figure.dataset.value = metric.values[row];
        const ends = metric.lows[row] === null ? "" : `90% interval ${metric.lows[row]} to ${metric.highs[row]}`;
        const [name, interval] = [`${metric.name}, ${metric.sources[row]}`, ends].map((text) => element("p", { className: "note" }, text));
        const lowered = metric.lowered[row] && `This is the median. The command gives ${metric.lowered[row]}, which risks a smaller relative error.`;
        return element("div", {}, name, figure, against(metric, row), interval, element("p", { className: "note" }, lowered || ""));
      }),
      chances?.[row] && !outcomes[row] ? element("p", { className: "note" }, `Chance of failing: ${chances[row]}`) : "",
    );
    const words = options.map((column) => column.words[column.places[row]]).filter(Boolean);
    const guard = words.some((word) => /^'?-/.test(word)) ? ["--"] : [];
    byId("command").textContent = [byId("command").dataset.start, ...guard, ...words].join(" ");
  }

  for (const column of controls) {
    column.select = element("select", { onchange: () => show(nearest(column, +column.select.value), column) });
    fillSelect(column.select, [...(column.places.includes(-1) ? [[-1, "inactive"]] : []), ...column.texts.entries()]);
    byId("controls").append(element("label", {}, element("span", {}, column.name), column.select));
  }
  byId("to-best").onclick = () => show(0);
  byId("to-baseline").onclick = () => show(baseline);
  byId("to-baseline").hidden = baseline === null;
  byId("coverage").hidden = isWhole;
  byId("coverage").querySelector("span").textContent = count.toLocaleString("en");
  byId("predict").hidden = false;
  show(0);
  return show;
}

// Filtering and sorting the measurements

const PAGE = 15; // rows of the table
const MOST_LINES = 1200;
const MOST_AXES = 16;
const MOST_CHOICES = 60; // of a range's end
const [LETTER, MOST_LETTERS] = [7.5, 24]; // pixels, and in a line beside an axis
const longestValue = (column) => column.texts.reduce((most, text) => Math.max(most, text.length), 0);
const [HEIGHT, BOTTOM, TOP, NO_VALUE] = [340, -0.14, 1.22, -0.08]; // pixels, and places along an axis

function spread(count, most) {
  const taken = Math.min(count, most);
  return Array.from({ length: taken }, (_, n) => (taken < 2 ? 0 : Math.round((n * (count - 1)) / (taken - 1))));
}

function parallelCoordinates(axes, sign, onBrush) {
  const holder = byId("parallel");
  const longest = Math.min(Math.max(...axes.map((column) => Math.ceil(column.name.length / 2)), ...axes.map(longestValue)), MOST_LETTERS);
  const width = Math.max(holder.parentElement.clientWidth, Math.max(80, LETTER * longest + 12) * axes.length);
  holder.style.width = `${width}px`;
  Bokeh.set_log_level("error");
  const plot = Bokeh.Plotting.figure({
    width, height: HEIGHT, min_border: 0, tools: "", toolbar_location: null, outline_line_color: null,
    x_range: [-0.5, axes.length - 0.5], y_range: [BOTTOM, TOP], x_axis_type: null, y_axis_type: null,
  });
  const [faint, lines, ranges] = [{ xs: [], ys: [] }, { xs: [], ys: [], color: [] }, { x: [], low: [], high: [] }]
    .map((data) => new Bokeh.ColumnDataSource({ data }));
  const [xs, ys, x] = ["xs", "ys", "x"].map((field) => ({ field }));
  plot.multi_line({ xs, ys, source: faint, line_color: "#e3e6ec" });
  plot.multi_line({ xs, ys, source: lines, line_color: { field: "color" }, line_alpha: 0.5 });
  plot.segment({ x0: [...axes.keys()], x1: [...axes.keys()], y0: 0, y1: 1, line_color: "#1c2330" });
  plot.vbar({ x, bottom: { field: "low" }, top: { field: "high" }, width: 14 * axes.length / width, source: ranges, color: "#c8581b", alpha: 0.5 });

  const cut = (text) => (text.length > MOST_LETTERS ? `${text.slice(0, MOST_LETTERS - 1)}…` : text);
  const ticks = axes.flatMap((column, at) => {
    let last = -1;
    const gap = column.texts.length > 12 ? 0.2 : 0.07;
    const isClear = (y, place) => place === column.texts.length - 1 || (y - last >= gap && 1 - y >= gap);
    return column.positions.flatMap((y, place) => {
      if (!isClear(y, place)) return [];
      last = y;
      return [[at, y, cut(column.texts[place])]];
    });
  });
  const label = { text_font_size: "12px", text_color: "#1c2330", text_align: "center", text_baseline: "middle" };
  const [tickX, tickY, text] = [0, 1, 2].map((part) => ticks.map((tick) => tick[part]));
  plot.text({ x: tickX, y: tickY, text, ...label, background_fill_color: "white", background_fill_alpha: 0.85, padding: 1 });
  const letters = Math.floor((width / axes.length - 8) / LETTER);
  const names = axes.map(({ name }) => [name.slice(0, letters), cut(name.slice(letters))].join("\n").trim());
  plot.text({ x: [...axes.keys()], y: 1.13, text: names, ...label, text_font_style: "bold" });
  Bokeh.Plotting.show(plot, holder);

  const pointed = (event) => {
    const box = holder.getBoundingClientRect();
    const at = Math.floor(((event.clientX - box.left) / width) * axes.length);
    return [axes[Math.min(at, axes.length - 1)], TOP - ((event.clientY - box.top) / HEIGHT) * (TOP - BOTTOM)];
  };
  holder.onpointerdown = (down) => {
    if (down.pointerType === "touch") return; // a finger scrolls the page
    const [column, start] = pointed(down);
    holder.setPointerCapture(down.pointerId);
    onBrush(column, null);
    holder.onpointermove = (move) => onBrush(column, [start, pointed(move)[1]].sort((a, b) => a - b));
    holder.onlostpointercapture = () => (holder.onpointermove = null);
  };

  const paths = (rows) => ({
    xs: rows.map(() => [...axes.keys()]),
    ys: rows.map((row) => axes.map((column) => column.positions[column.places[row]] ?? NO_VALUE)),
  });
  const some = (rows) => spread(rows.length, MOST_LINES).map((place) => rows[place]).reverse();
  const colour = (row) => {
    const place = axes[0].places[row];
    const rank = place < 0 ? 1 : place / Math.max(axes[0].texts.length - 1, 1);
    const worse = sign < 0 && place >= 0 ? 1 - rank : rank;
    return `rgb(${[12 + 160 * worse, 50 + 150 * worse, 120 + 115 * worse].map(Math.round)})`;
  };
  return (kept, others, filters) => {
    faint.data = paths(some(others));
    lines.data = { ...paths(some(kept)), color: some(kept).map(colour) };
    const drawn = [...filters].filter(([column]) => axes.includes(column));
    ranges.data = {
      x: drawn.map(([column]) => axes.indexOf(column)),
      low: drawn.map(([, filter]) => filter.ends[0] - 0.01),
      high: drawn.map(([, filter]) => filter.ends[1] + 0.01),
    };
  };
}

function showMeasurements({ columns, rows: count, total, sign, targets }, tryOut) {
  if (!count) return;
  byId("measurements").hidden = false;
  const filters = new Map(); // by column: the places from and to, and their ends on the axis
  const everything = [...Array(count).keys()];
  const varied = columns.filter((column, place) => !place || new Set(column.places).size > 1);
  let [sorted, direction, shown] = [columns[0], sign, PAGE];

  const draw = parallelCoordinates(varied.slice(0, MOST_AXES), sign, (column, ends) => {
    filters.delete(column);
    if (ends) {
      const from = column.positions.findIndex((y) => y >= ends[0]);
      filters.set(column, { from: from < 0 ? Infinity : from, to: column.positions.findLastIndex((y) => y <= ends[1]), ends });
    }
    byId("filter-column").value = varied.indexOf(column);
    update();
  });

  function update() {
    const passes = (row) => [...filters].every(([one, { from, to }]) => one.places[row] >= from && one.places[row] <= to);
    const kept = everything.filter(passes);
    draw(kept, everything.filter((row) => !passes(row)), filters);
    const order = (row) => (sorted.places[row] < 0 ? count : direction * sorted.places[row]);
    kept.sort((one, other) => order(one) - order(other));
    const cell = (column, row) =>
      element("td", { className: column.isOrdered ? "number" : "" }, column.texts[column.places[row]] ?? "");
    const line = (row) => {
      const onclick = () => targets[row] >= 0 && (tryOut(targets[row]), byId("predict").scrollIntoView());
      return element("tr", { onclick }, ...columns.map((column) => cell(column, row)));
    };
    byId("rows").tBodies[0].replaceChildren(...kept.slice(0, shown).map(line));
    for (const column of columns) {
      column.header.ariaSort = column !== sorted ? null : direction > 0 ? "ascending" : "descending";
    }
    const [some, all, whole] = [kept.length, count, total].map((number) => number.toLocaleString("en"));
    const cut = total > count ? `, which are the best of ${whole}` : "";
    const by = filters.size ? `, filtered by ${[...filters.keys()].map((column) => column.name).join(", ")}` : "";
    byId("count").textContent = `${some} of ${all} configurations${cut}${by}. Click a column's name to sort by it, or a row to try changes of it.`;
    byId("more").hidden = kept.length <= shown;

    const column = varied[+byId("filter-column").value];
    const last = column.texts.length - 1;
    const { from = 0, to = last } = filters.get(column) ?? {};
    for (const [id, end] of [["filter-from", Math.min(from, last)], ["filter-to", Math.max(to, 0)]]) {
      const places = [...new Set([...spread(last + 1, MOST_CHOICES), end])].sort((a, b) => a - b);
      fillSelect(byId(id), places.map((place) => [place, column.texts[place]]), end);
    }
  }

  for (const column of columns) {
    const onclick = () => {
      [sorted, direction] = [column, sorted === column ? -direction : 1];
      update();
    };
    const className = column.isOrdered ? "number" : "";
    column.header = element("th", { className }, element("button", { type: "button", onclick }, column.name));
  }
  const header = element("tr", {}, ...columns.map((column) => column.header));
  byId("rows").append(element("thead", {}, header), element("tbody"));
  fillSelect(byId("filter-column"), varied.map((column, place) => [place, column.name]), 0);
  byId("filter-column").onchange = update;
  byId("filter-from").onchange = byId("filter-to").onchange = () => {
    const column = varied[+byId("filter-column").value];
    const [from, to] = [+byId("filter-from").value, +byId("filter-to").value].sort((a, b) => a - b);
    filters.set(column, { from, to, ends: [column.positions[from], column.positions[to]] });
    update();
  };
  byId("clear").onclick = () => {
    filters.clear();
    update();
  };
  byId("more").onclick = () => {
    shown *= 4;
    update();
  };
  update();
}

(async () => {
  const bytes = Uint8Array.from(atob(byId("predict").dataset.explorer), (letter) => letter.charCodeAt(0));
  const data = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
  showMeasurements(data.measurements, showPredictions(data.predictions));
  // A page that reloads itself stops doing so once its reader has begun to explore it.
  for (const id of ["predict", "measurements"]) byId(id).addEventListener("pointerdown", () => window.stop());
})();
