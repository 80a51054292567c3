// The summary and the tables. Data only ever becomes text nodes.
"use strict";
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const steps = data.steps.map(([start, time, what, owner, kind, state, reason, output]) => (
  { start, time, what, owner, kind, state, reason, output }
));
const critical = data.criticalPath.map((index) => steps[index]);

function make(tag, content = [], className = "") {
  const element = document.createElement(tag);
  element.append(...[content].flat());
  if (className) element.className = className;
  return element;
}

function duration(ms) {
  if (ms < 1000) return `${ms < 10 ? +ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 60000) return `${+(ms / 1000).toFixed(ms < 10000 ? 2 : 1)} s`;
  return `${Math.floor(ms / 60000)} min ${Math.floor((ms % 60000) / 1000)} s`;
}

const number = (value) => value.toLocaleString("en");
const percent = (part, whole) => (whole ? `${Math.floor((100 * part) / whole)}%` : "–");
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

// Shows a few of `items` at a time, so that a large build costs no more than a small one.
function list(section, container, items, render, textOf) {
  const FIRST = 10;
  const search = Object.assign(make("input"), { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const more = make("button");
  let limit = FIRST;
  const show = () => {
    const wanted = search.value.toLowerCase();
    const matching = wanted ? items.filter((item) => textOf(item).toLowerCase().includes(wanted)) : items;
    container.replaceChildren(...matching.slice(0, limit).map(render));
    more.hidden = matching.length <= limit;
    more.textContent = `Show more of ${number(matching.length)}`;
  };
  search.oninput = () => { limit = FIRST; show(); };
  more.onclick = () => { limit += 100; show(); };
  search.hidden = items.length <= FIRST;
  section.hidden = items.length === 0;
  section.append(search, container.parentElement ?? container, more);
  show();
}

function table(id, headings, items, cells, textOf) {
  const body = make("tbody");
  make("table", [make("thead", make("tr", headings.map((heading) => make("th", heading)))), body]);
  list($(id), body, items, (item) => make("tr", cells(item).map((cell) => make("td", cell))), textOf);
}

function ranges(lines) {
  const runs = [];
  for (const line of lines) {
    if (runs.at(-1)?.[1] === line - 1) runs.at(-1)[1] = line;
    else runs.push([line, line]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}

const hasPassed = (status) => status === "passed" || status === "flaky";
document.title = $("#command").textContent = data.command;
$("#context").textContent = [data.start, ...data.flags].filter(Boolean).join(" · ");
Object.assign($("#error"), { textContent: data.error ?? "", hidden: !data.error });
const result = { 0: "Succeeded", 3: "Tests failed", 4: "No tests", 8: "Interrupted" }[data.exitCode] ?? "Failed";
$("#tiles").append(...[
  ["Result", result, data.exitCode ? "bad" : "good"],
  ["Time", duration(data.duration)],
  ["Critical path", duration(sum(critical, (step) => step.time))],
  ["Actions run", number(data.run)],
  ["Actions reused", number(data.reused)],
  data.tests.length && ["Tests passed", `${data.tests.filter((it) => hasPassed(it[1])).length} of ${data.tests.length}`],
  data.coverage.length && ["Lines covered", percent(sum(data.coverage, (it) => it[2]), sum(data.coverage, (it) => it[1]))],
].filter(Boolean).map(([name, value, style]) => make("div", [name, make("b", value, style)])));

const stepCells = (step) => [step.what, duration(step.time)];
const stepText = (step) => `${step.what} ${step.owner}`;
const failedFirst = (a, b) => (b.state === "failed") - (a.state === "failed");
list($("#output"), make("div"), steps.filter((step) => step.output).sort(failedFirst), (step) => (
  make("div", [make("h3", step.what, step.state === "failed" ? "bad" : ""), make("pre", step.output)])
), (step) => `${stepText(step)} ${step.output}`);
table("#critical", ["Action", "Time"], critical, stepCells, stepText);
table("#slowest", ["Action", "Time"], [...steps].sort((a, b) => b.time - a.time), stepCells, stepText);

const kinds = new Map();
for (const step of steps) {
  if (!kinds.has(step.kind)) kinds.set(step.kind, { name: step.kind, all: 0, cached: 0, time: 0 });
  const kind = kinds.get(step.kind);
  kind.all += 1;
  kind.cached += step.state === "cached";
  kind.time += step.time;
}
table("#cache", ["Kind of action", "Ran", "From the cache", "Hits", "Time"],
  [...kinds.values()].sort((a, b) => b.time - a.time),
  (it) => [it.name, number(it.all - it.cached), number(it.cached), percent(it.cached, it.all), duration(it.time)],
  (it) => it.name);
table("#headers", ["Header", "Read by", "An edit costs"], data.headers,
  ([path, count, time]) => [path, number(count), duration(time)], (it) => it[0]);
table("#tests", ["Test", "Result", "Time"], data.tests.sort((a, b) => hasPassed(a[1]) - hasPassed(b[1]) || b[3] - a[3]),
  ([label, status, cached, time]) => [
    label, make("span", cached ? `${status} (cached)` : status, hasPassed(status) ? "good" : "bad"), duration(time),
  ], (it) => `${it[0]} ${it[1]}`);
table("#coverage", ["File", "Lines", "Covered"], data.coverage.sort((a, b) => b[3].length - a[3].length),
  ([path, lines, run, missed]) => [
    [path, make("div", missed.length ? `not run: ${ranges(missed)}` : "", "quiet")], number(lines), percent(run, lines),
  ], (it) => it[0]);
