// The share of flags that are right, at the abuse rate that the reader types.
const field = document.getElementById("rate");
const asPercent = (share) => `${share.toFixed(share > 0 && share < 9.95 ? 1 : 0)}%`;

function show() {
  const typed = field.value.replace("%", "").replace(",", ".").trim();
  const percent = Number(typed);
  const isRate = percent > 0 && percent < 100;
  for (const cell of document.querySelectorAll("[data-recall]")) {
    const { recall, fpr, abusive } = cell.dataset;
    const rate = isRate ? percent / 100 : abusive;
    const right = (100 * rate * recall) / (rate * recall + (1 - rate) * fpr);
    cell.textContent = asPercent(right);
    cell.nextElementSibling.textContent = `at ${asPercent(100 * rate)} abuse`;
  }
  const hint = typed && !isRate ? "Type a number above 0 and below 100. " : "";
  const basis = isRate ? `${percent}% abuse` : "each test set's own share of abuse";
  document.getElementById("rate-used").textContent = `${hint}The last column is for ${basis}.`;
}

field.addEventListener("input", show);
addEventListener("pageshow", () => setTimeout(show)); // Back fills the field in after this event.
document.getElementById("typing").hidden = false;
