// A chart in a card. The server defines it; this draws it, keeps it fresh and offers it as an image.

import { call, download, get } from "./api.js";
import { debounced, fill, h } from "./dom.js";
import { action } from "./forms.js";
import { paced } from "./live.js";
import { inPageWords } from "./wording.js";

const FONT = getComputedStyle(document.body).fontFamily;
// In the page's own text colour, so that one drawing serves both themes.
const INK = "currentColor";
const TEXT = { labelColor: INK, titleColor: INK, labelFontSize: 11, titleFontSize: 12, titleFontWeight: 500 };
const STYLE = {
  font: FONT,
  background: "transparent",
  padding: 4,
  view: { stroke: null },
  axis: {
    ...TEXT,
    labelOpacity: 0.72,
    titlePadding: 8,
    gridColor: INK,
    gridOpacity: 0.09,
    domainColor: INK,
    domainOpacity: 0.3,
    tickColor: INK,
    tickOpacity: 0.3,
  },
  legend: { ...TEXT, labelFontSize: 12, labelOpacity: 0.85, columnPadding: 16 },
};

let vega;

/** Loaded apart from the page, which is usable without it. */
export function loadVega() {
  vega ??= new Promise((onload, reject) => {
    const onerror = async () => {
      vega = undefined;
      // A script's own error does not say why.
      const refusal = await call("GET", "static/vega.js", { as: "text" }).then(() => null, (error) => error);
      const error = new Error(`The charting library could not be loaded. ${refusal?.message ?? ""}`);
      reject(Object.assign(error, { passing: refusal?.passing ?? true }));
    };
    document.head.append(h("script", { src: "static/vega.js", onload, onerror }));
  });
  return vega;
}

/** A tip is a heading and lines of `name<tab>value`, or else an object. */
function showTip(_handler, event, _item, value) {
  const tip = document.getElementById("tip");
  tip.hidden = !value;
  if (!value) return;
  const lines = typeof value === "string" ? value.split("\n").map((line) => line.split("\t")) : Object.entries(value);
  fill(tip, lines.map(([name, text]) => (text === undefined ? h("strong", name) : [h("span", name), h("b", text)])));
  const beside = (at, size, room) => Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 4);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

const hideTip = () => showTip();

/**
 * `path` is the chart under /v1, without a format; `source` is where its specification comes from, if elsewhere.
 * `query(width)` gives the options. With `named`, the chart's own title replaces `title` once it has come.
 * Returns the card, with `now()` and `soon()` to draw it again.
 */
export function chartCard({ title, path, source = `${path}.json`, query, controls, named, wide, onTrial, signal }) {
  const heading = h("h2", title);
  const note = h("p.note");
  const plot = h("div.plot", { "aria-busy": "true" });
  const filename = path.split("/").slice(2).filter((part) => part !== "charts").join("-");
  const save = (format) =>
    action(format.toUpperCase(), () => download(`${filename}.${format}`, `${path}.${format}`, query(900)), "quiet", {
      "aria-label": `Download “${title}” as ${format.toUpperCase()}`,
    });
  const saves = h("div.saves", { hidden: true }, save("png"), save("svg"));
  const element = h(
    `section.card.chart${wide ? ".wide" : ""}`,
    { "data-chart": path.split("/").at(-1) },
    h("header", heading, saves, note),
    controls && h("div.controls", controls),
    plot,
  );
  const width = () => Math.min(Math.max(plot.clientWidth, 240), 2400);
  let view;
  let drawn;
  let drawnWidth;

  function show(content, fresh) {
    view?.finalize();
    view = fresh;
    saves.hidden = !fresh;
    if (plot.matches(":hover")) hideTip();
    fill(plot, content);
  }

  async function draw({ title: words, empty, ...specification }) {
    note.textContent = [words?.subtitle ?? []].flat().join(" ");
    if (empty) return show(h("p.empty", inPageWords(empty)));
    if (named) heading.textContent = words.text;
    // The reliability diagram has one width, which a phone lacks.
    for (const panel of specification.vconcat ?? []) panel.width = Math.min(panel.width, drawnWidth - 60);
    await loadVega();
    const canvas = h("div", { role: "img", "aria-label": `${words.text}. ${note.textContent}` });
    // `ast` has expressions interpreted, since the content security policy forbids compiling them.
    const options = { renderer: "svg", ast: true, actions: false, defaultStyle: false, config: STYLE, tooltip: showTip };
    const result = await vegaEmbed(canvas, specification, options);
    result.view.addEventListener("click", (_, item) => {
      if (item?.datum?.trial === undefined) return;
      hideTip();
      onTrial?.(item.datum.trial);
    });
    show(canvas, result);
  }

  let inView = false;
  let behind = true;
  async function load(wanted) {
    drawnWidth = width();
    const reply = await get(source, query(drawnWidth), signal);
    const text = JSON.stringify([drawnWidth, reply]);
    if (!wanted()) return;
    if (text !== drawn) await draw(reply);
    drawn = text;
    plot.ariaBusy = null;
  }
  function failed(error) {
    drawn = null;
    show(h("p.empty", error.message));
    plot.ariaBusy = null;
  }
  const loader = paced(load, failed, signal);

  // A chart that is out of sight costs the server nothing.
  function request(pace) {
    behind = !inView;
    if (inView) loader[pace]();
  }
  const sight = new IntersectionObserver(
    (entries) => {
      inView = entries.at(-1).isIntersecting;
      if (inView && behind) request("now");
    },
    { rootMargin: "150px" },
  );
  const size = new ResizeObserver(debounced(() => Math.abs(width() - drawnWidth) > 24 && request("now")));
  sight.observe(element);
  size.observe(plot);
  signal.addEventListener("abort", () => {
    sight.disconnect();
    size.disconnect();
    view?.finalize();
    hideTip();
  });
  loadVega().catch(() => {}); // Drawing says so.

  return Object.assign(element, {
    soon: () => request("soon"),
    now() {
      plot.ariaBusy = "true";
      request("now");
    },
  });
}
