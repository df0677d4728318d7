// Fills the page from `report`, which data.js defines.
"use strict";

const viewer = new Viewer();
const cells = report.grid.cells.map(readCell);
byId("overview").hidden = cells.length < 2;
const gridChart = cells.length ? new GridChart(report.grid, cells, chooseCell) : null;
if (cells.length) new GrowthChart(report.grid, cells, chooseCell);

function whyNoPixels(difference) {
  if (difference.view) return "";
  if (report.redacted) return "No pixels: this report is redacted.";
  if (difference.tolerated) return "No pixels are kept of what is within the policy.";
  return "No pixels: the golden is only a hash, or earlier findings used up the budget. Select this step alone with --steps.";
}

function showDifference(difference, button) {
  markPressed(byId("differences"), button);
  byId("difference-text").textContent = difference?.lines.join("\n") ?? "";
  byId("no-pixels").textContent = difference ? whyNoPixels(difference) : "";
  viewer.show(difference?.view ?? null);
}

function showFinding(finding) {
  markPressed(byId("findings"), finding.button);
  byId("finding-title").textContent = finding.title;
  byId("finding-reason").textContent = finding.reason && `${STATUS_WORDS[finding.status]}: ${finding.reason}`;
  const tabs = finding.differences.map((difference) =>
    make("button", { onclick: (event) => showDifference(difference, event.target) }, difference.lines[0]),
  );
  byId("differences").replaceChildren(...tabs);
  byId("differences").hidden = tabs.length < 2;
  showDifference(finding.differences[0], tabs[0]);
  showAccount(finding.step);
  gridChart?.select(finding.step);
}

function chooseCell(cell) {
  const finding = report.findings.find(({ step }) => step === cell.step);
  showFinding(
    finding ?? {
      step: cell.step,
      status: cell.status,
      title: describeCell(report.grid, cell).replaceAll("\n", " · "),
      reason: `only the first findings are kept; see this one with --steps ${cell.step}`,
      differences: [],
    },
  );
  if (finding) byId("findings").scrollTop = finding.button.offsetTop - byId("findings").offsetTop - 48;
}

function fillHeader() {
  document.title = `${report.verdict.toUpperCase()}: ${report.subject}`;
  Object.assign(byId("verdict"), { className: report.verdict, textContent: report.verdict.toUpperCase() });
  byId("headline").textContent = report.headline;
  byId("remarks").append(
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
  byId("findings-section").hidden = !findings.length;
  byId("findings-count").textContent = findings.length < count ? `${findings.length} of ${count}` : count;
  for (const finding of findings) {
    finding.button = make(
      "button",
      { className: finding.status, onclick: () => showFinding(finding) },
      make("span", {}, finding.name),
      make("small", {}, `step ${finding.step}, frame ${finding.frame}`),
    );
    byId("findings").append(finding.button);
  }
  if (findings.length) showFinding(findings[0]);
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
