// The error browser. Users' texts reach the page through textContent alone.
const byId = (id) => document.getElementById(id);
const { sets, languages: names } = JSON.parse(byId("data").textContent);
const FLAGGED = 128; // Added to a percentage.
const PAGE = 25;
const MENUS = ["set", "language", "system", "filter"];
let shown = PAGE;

// Each takes a row's label, whether a chosen language is wrong, and whether the original is.
const filters = {
  wrong: (abusive, wrong) => wrong,
  lost: (abusive, wrong, originalIsWrong) => wrong && originalIsWrong === false,
  missed: (abusive, wrong) => abusive && wrong,
  alarm: (abusive, wrong) => !abusive && wrong,
  all: () => true,
};

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Options are [label, value]. What was chosen stays, if it is still on offer.
function offer(id, options, before = byId(id).value) {
  byId(id).replaceChildren(...options.map(([label, value]) => new Option(label, value)));
  if (options.some(([, value]) => String(value) === before)) byId(id).value = before;
}

// A narrow menu cuts names short, so each begins with the words that the others lack.
function apartFirst(name, all) {
  const words = (text) => text.split(/,? /);
  const own = words(name).filter((word) => !all.every((other) => words(other).includes(word)));
  const telling = own.filter((word) => !/^(trained|on|with|labels|in|MLM|\+)$/.test(word));
  telling.sort((one, other) => one.length - other.length);
  return telling.length ? `${telling.join(" ")}: ${name}` : name;
}

function offerFor(set, chosen = {}) {
  const all = set.systems.map(({ name }) => name);
  offer("system", all.map((name) => [apartFirst(name, all), name]), chosen.system);
  const languages = set.texts.map(([code]) => [names[code], code]);
  offer("language", [["all", ""], ...languages], chosen.language);
}

// Say why the chosen system cannot have such texts, where a count of 0 would look like no errors.
function whyNone(set, percents, only) {
  const [[original], ...translations] = set.texts;
  const scored = Object.keys(percents).map((code) => names[code]).join(", ");
  const unscored = (code) => `This system was not scored in ${names[code]}, only in ${scored}.`;
  if (only && !percents[only]) return unscored(only);
  if (byId("filter").value !== "lost") return "";
  if (!translations.length) return "This test set has no translation.";
  if (only === original) return `${names[original]} is the original. Choose a translation.`;
  if (!percents[original]) return unscored(original);
  return translations.some(([code]) => percents[code]) ? "" : unscored(translations[0][0]);
}

function show() {
  const set = sets[byId("set").value];
  const { name, percents } = set.systems.find((system) => system.name === byId("system").value);
  const only = byId("language").value;
  // The original stays in view beside its translation.
  const languages = set.texts
    .filter(([language], index) => !only || language === only || index === 0)
    .map(([language, texts]) => {
      return { language, texts, bytes: percents[language] && atob(percents[language]) };
    });
  const wrongIn = (row) =>
    languages.map(({ bytes }) => bytes && bytes.charCodeAt(row) >= FLAGGED !== !!set.labels[row]);
  const wanted = filters[byId("filter").value];
  const asked = (wrong) => wrong.filter((_, index) => !only || languages[index].language === only);
  const reason = whyNone(set, percents, only);
  const rows = (reason ? [] : [...set.labels.keys()]).filter((row) => {
    const wrong = wrongIn(row);
    return wanted(set.labels[row], asked(wrong).some(Boolean), wrong[0]);
  });
  byId("chosen").textContent = name;

  const articles = rows.slice(0, shown).map((row) => {
    const article = element("article", "");
    const label = set.labels[row] ? "abusive" : "not abusive";
    article.append(element("h3", `Text ${set.rows[row]}, labelled ${label}`));
    languages.forEach(({ language, texts, bytes }, index) => {
      const wrong = wrongIn(row)[index];
      const error = wrong ? `, ${set.labels[row] ? "missed" : "false alarm"}` : "";
      const score = bytes && (bytes.charCodeAt(row) % FLAGGED) / 100;
      const verdict = bytes ? `score ${score.toFixed(2)}${error}` : "";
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
  const counted = only ? [only] : set.texts.map(([code]) => code).filter((code) => percents[code]);
  byId("count").textContent =
    reason ||
    `${rows.length} of ${set.rows.length} texts${sample}, ` +
      `going by ${counted.map((code) => names[code]).join(", ")}. ` +
      "The score is the probability of abuse, averaged over seeds.";
  byId("more").hidden = shown >= rows.length;
}

const choices = () => Object.fromEntries(MENUS.map((id) => [id, byId(id).value]));

// Set the menus to what was chosen at this place in the browser's history.
function restore() {
  const earlier = history.state ?? {};
  offer("set", sets.map(({ name }, index) => [name, index]), earlier.set);
  offerFor(sets[byId("set").value], earlier);
  if (earlier.filter in filters) byId("filter").value = earlier.filter;
  if (earlier.set) byId("browser").open = true; // The reader has passed the warning before.
  shown = PAGE;
  if (byId("browser").open) show();
}

byId("browser").addEventListener("toggle", () => {
  history.replaceState(byId("browser").open ? choices() : null, "");
  show();
});
byId("browser").addEventListener("change", ({ target }) => {
  if (target.id === "set") {
    offerFor(sets[target.value]);
    history.pushState(choices(), "");
  } else {
    history.replaceState(choices(), "");
  }
  shown = PAGE;
  show();
});
byId("more").addEventListener("click", () => {
  shown += PAGE;
  show();
});
addEventListener("popstate", restore);
restore();
