// The error browser. Users' texts reach the page through textContent alone.
const byId = (id) => document.getElementById(id);
const { sets } = JSON.parse(byId("data").textContent);
const FLAGGED = 128; // Added to a percentage.
const PAGE = 25;
let shown = PAGE;

// Each takes a row's label, and whether each language is wrong, the original first.
const filters = {
  wrong: (abusive, wrong) => wrong.some(Boolean),
  lost: (abusive, wrong) => wrong[0] === false && wrong.some(Boolean),
  missed: (abusive, wrong) => abusive && wrong.some(Boolean),
  alarm: (abusive, wrong) => !abusive && wrong.some(Boolean),
  all: () => true,
};

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function offer(id, choices) {
  byId(id).replaceChildren(...choices.map(({ name }, index) => new Option(name, index)));
}

function show() {
  const set = sets[byId("set").value];
  const { percents } = set.systems[byId("system").value];
  const languages = set.texts.map(([language, texts]) => {
    return { language, texts, bytes: percents[language] && atob(percents[language]) };
  });
  const wrongIn = (row) =>
    languages.map(({ bytes }) => bytes && bytes.charCodeAt(row) >= FLAGGED !== !!set.labels[row]);
  const wanted = filters[byId("filter").value];
  const rows = [...set.labels.keys()].filter((row) => wanted(set.labels[row], wrongIn(row)));

  const articles = rows.slice(0, shown).map((row) => {
    const article = element("article", "");
    const label = set.labels[row] ? "abusive" : "not abusive";
    article.append(element("h3", `Text ${set.rows[row]}, labelled ${label}`));
    languages.forEach(({ language, texts, bytes }, index) => {
      const wrong = wrongIn(row)[index];
      const verdict = bytes ? `${bytes.charCodeAt(row) % FLAGGED}%${wrong ? " wrong" : ""}` : "";
      const line = element("p", "");
      line.append(
        element("span", language),
        element("span", verdict, { className: wrong ? "wrong" : "" }),
        element("span", texts[row], { lang: language, dir: "auto" }),
      );
      article.append(line);
    });
    return article;
  });
  byId("texts").replaceChildren(...articles);
  const sample = set.rows.length < set.total ? `, an even sample of ${set.total}` : "";
  byId("count").textContent =
    `${rows.length} of ${set.rows.length} texts${sample}. ` +
    "The percentage is the probability of abuse, averaged over seeds.";
  byId("more").hidden = shown >= rows.length;
}

byId("browser").addEventListener("toggle", show);
byId("browser").addEventListener("change", ({ target }) => {
  if (target.id === "set") offer("system", sets[target.value].systems);
  shown = PAGE;
  show();
});
byId("more").addEventListener("click", () => {
  shown += PAGE;
  show();
});
offer("set", sets);
offer("system", sets[0].systems);
if (byId("browser").open) show(); // It may have been opened before this script ran.
