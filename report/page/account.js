// What `lockstep explain` found, under the pixels of its step.
"use strict";

/** `step` is the one on show. An account of a step that is no finding stands by itself. */
function showAccount(step) {
  const { account, findings } = report;
  const isListed = findings.some((finding) => finding.step === account.step);
  const section = byId("account");
  section.hidden = !account.lines.length || (isListed && step !== account.step);
  section.lastElementChild.textContent = account.lines.join("\n");
  if (!isListed) document.querySelector("main").prepend(section);
}

showAccount();
