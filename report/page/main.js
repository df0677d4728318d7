// Fills the page from `report` and `gate`, which data.js and gate.js define.
"use strict";

/** The finding that is open, and which of its differences. */
const shown = { finding: null, output: 0 };

const address = new Address(
  () => ({ step: shown.finding.step, output: shown.output ? shown.output + 1 : null, ...viewer.state() }),
  restore,
);
const viewer = new Viewer((gesture) => address.remember(gesture));
const cells = report.grid.cells.map(readCell);
byId("overview").hidden = cells.length < 2;
const gridChart = cells.length ? new GridChart(report.grid, cells, chooseCell) : null;
const growthChart = cells.length ? new GrowthChart(report.grid, cells, chooseCell) : null;

function whyNoPixels(finding, difference) {
  if (report.redacted) return "this report is redacted.";
  if (difference.only_hash) return "the golden is only a hash. Record with --goldens steps.";
  if (finding.waived) return "none are kept of a step that is no output. Replay without --outputs-only.";
  if (difference.tolerated) return "none are kept of what is within the policy.";
  const source = gate?.sources.find(([lastStep]) => finding.step <= lastStep);
  if (source) return `a merge has none. Look in ${source[1]}'s own --report.`;
  if (report.unit !== "step") return "there was no room left for them. Compare this pair alone.";
  const remedy = ["inputs", "earlier"].includes(finding.source) ? "Start the chain later" : "Select this step";
  return `there was no room left for them. ${remedy} with --steps.`;
}

function showFinding(finding, output = 0) {
  const difference = finding.differences[output];
  Object.assign(shown, { finding, output });
  byId("findings-section").hidden = false;
  markPressed(byId("findings"), finding.button);
  if (finding.button) reveal(finding.button);
  byId("finding-title").textContent = finding.title;
  const words = finding.reason || finding.waived ? [finding.status && statusWords(finding), finding.reason] : [];
  byId("finding-reason").textContent = words.filter(Boolean).join(": ");
  byId("finding-source").textContent = finding.source_text ?? "";
  const tabs = finding.differences.map(({ lines }, nth) =>
    make("button", { onclick: () => choose(finding, nth) }, lines[0]),
  );
  byId("differences").replaceChildren(...tabs);
  byId("differences").hidden = tabs.length < 2;
  markPressed(byId("differences"), tabs[output]);
  byId("difference-text").textContent = difference?.lines.join("\n") ?? "";
  byId("no-pixels").textContent =
    difference && !difference.view ? `No pixels: ${whyNoPixels(finding, difference)}` : "";
  viewer.show(difference?.view ?? null);
  showAccount(finding.step);
  gridChart?.select(finding.step);
}

/** For a step that the page does not list, one that says so. */
function findingAt(step) {
  const finding = report.findings.find((one) => one.step === step);
  if (finding) return finding;
  const cell = cells.find((one) => one.step === step && one.status !== "matched");
  if (!cell) return { step, title: `step ${step}`, reason: "this report has no finding there", differences: [] };
  return {
    ...cell,
    title: describeCell(report.grid, cell).replaceAll("\n", " · "),
    reason: `only the first findings are kept; see this one with --steps ${step}`,
    differences: [],
  };
}

function choose(finding, output = 0) {
  showFinding(finding, output);
  address.remember();
}

function bringIntoSight() {
  byId("finding-title").scrollIntoView({ block: "nearest" });
  byId(viewer.surface ? "panes" : "finding").scrollIntoView({ block: "nearest" });
  byId("pixels").focus({ preventScroll: true });
}

function chooseCell(cell) {
  showTooltip(null, null);
  choose(findingAt(cell.step));
  bringIntoSight();
}

function restore(parameters) {
  const [step, output] = ["step", "output"].map((name) => numbersIn(parameters, name, 1)?.[0]);
  const finding = step === undefined ? report.findings[0] : findingAt(step);
  viewer.restore(parameters);
  byId("findings-section").hidden = !finding;
  if (finding) showFinding(finding, finding.differences[output - 1] ? output - 1 : 0);
}

function fillHeader() {
  const word = (gate?.outcome ?? report.verdict).toUpperCase();
  document.title = `${word}: ${gate?.run ?? report.subject}`;
  Object.assign(byId("verdict"), { className: gate?.verdict ?? report.verdict, textContent: word });
  byId("headline").textContent = gate ? `${gate.run}: ${report.headline}` : report.headline;
  byId("subject").textContent = report.subject;
  byId("back").hidden = !gate;
  byId("remarks").append(
    ...(gate?.remarks ?? []).map((text) => make("li", { className: "gate" }, text)),
    ...report.culprits.map((text) => make("li", {}, text)),
    ...report.shortfalls.map((text) => make("li", { className: "shortfall" }, text)),
    ...report.notes.map((text) => make("li", {}, `note: ${text}`)),
  );
  byId("facts").append(
    ...report.facts.map(([name, text]) => make("div", {}, make("dt", {}, name), make("dd", {}, text))),
  );
}

function fillFindings() {
  const { findings, finding_count: count } = report;
  byId("findings-count").textContent = findings.length < count ? `${findings.length} of ${count}` : count;
  for (const finding of findings) {
    const source = finding.status === "differed" || finding.waived ? SOURCE_WORDS[finding.source] : null;
    finding.button = make(
      "button",
      { className: finding.waived ? "waived" : finding.status, onclick: () => choose(finding) },
      make("span", {}, finding.name),
      make("small", {}, source ? `step ${finding.step}, ${source}` : `step ${finding.step}, frame ${finding.frame}`),
    );
    if (source && finding.source !== "own") finding.button.classList.add("inherited");
    byId("findings").append(finding.button);
  }
  onKey((key) => {
    const finding = (key === "j" || key === "k") && findings[findings.indexOf(shown.finding) + (key === "j" ? 1 : -1)];
    if (finding) choose(finding);
    return Boolean(finding);
  });
}

function fillFooter() {
  const { headings, rows } = report.table;
  byId("table-section").hidden = !rows.length;
  byId("table").append(tableRow("th", headings));
  for (const row of rows) byId("table").append(tableRow("td", row.cells, row.verdict));
  byId("next-section").hidden = !report.next;
  byId("next").textContent = report.next;
}

fillHeader();
fillFindings();
fillFooter();
restore(Address.parameters());
if (Address.parameters().has("step")) bringIntoSight();
