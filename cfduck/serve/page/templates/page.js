// The server renders all HTML. This script fetches the changed sections and swaps them in.
"use strict";

const root = document.body.dataset.root;
const findElement = (selector) => document.querySelector(selector);
const latestTasks = new Map();
const isPlayground = Boolean(findElement("#picks"));
const PLAYGROUND_URL_KEY = `cfduck ${root}`; // The sessionStorage key for the last URL of the "Try it" view.
let profile = null; // An uploaded export's ratings. They are saved in the URL's fragment.

function showNotice(message) {
  findElement("#notice").textContent = message;
  findElement("#notice").hidden = !message;
}

// Returns the parsed response body, or throws the server's error message.
async function fetchContent(url, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(new URL(url, location.origin), body ? post : {}).catch(() => {
    throw new Error("The server did not respond. Is it still running?");
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const content = isJson ? await response.json() : new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok) return content;
  throw new Error(isJson ? content.error : (content.querySelector("#failure") ?? content.body).textContent);
}

// Runs task while elements are marked aria-busy. Of concurrent tasks with one key, only the last is rendered.
async function runTask(key, elements, task, render) {
  const taskId = Symbol();
  latestTasks.set(key, taskId);
  elements.forEach((element) => element.setAttribute("aria-busy", "true"));
  try {
    const result = await task();
    if (latestTasks.get(key) !== taskId) return;
    showNotice("");
    await render(result);
  } catch (error) {
    if (latestTasks.get(key) === taskId) showNotice(error.message);
  } finally {
    if (latestTasks.get(key) === taskId) elements.forEach((element) => element.removeAttribute("aria-busy"));
  }
}

// Returns the button or field that corresponds to element after its section has been re-rendered.
function findReplacement(element) {
  const selector = Object.entries(element.dataset).map(([name, value]) => `[data-${name}="${CSS.escape(value)}"]`).join("");
  return selector ? findElement(`#${element.section.id} ${selector}`) : null;
}

function updatePage(parameters = new URLSearchParams(location.search)) {
  const url = `${location.pathname}${parameters.size ? "?" : ""}${parameters}`;
  const elements = [...document.querySelectorAll("[data-live]")];
  history.replaceState(null, "", url + (profile ? `#${encodeURIComponent(JSON.stringify(profile))}` : ""));
  savePlaygroundUrl();
  return runTask("live", elements, () => fetchContent(url, profile), (page) => {
    const focused = document.activeElement;
    focused.section = elements.find((element) => element.contains(focused));
    elements.forEach((element) => element.replaceChildren(...page.getElementById(element.id).childNodes));
    if (focused.section) (findReplacement(focused) ?? Object.assign(focused.section, { tabIndex: -1 })).focus({ preventScroll: true });
  });
}

function savePlaygroundUrl() {
  if (isPlayground) sessionStorage.setItem(PLAYGROUND_URL_KEY, location.href);
  findElement("nav a").href = sessionStorage.getItem(PLAYGROUND_URL_KEY) ?? findElement("nav a").href;
}

function searchTitles(options = {}) {
  const text = findElement("#search").value;
  return text.trim() && loadFragment(findElement("#matches"), `${root}/page/matches?${new URLSearchParams({ text, ...options })}`);
}

function loadFragment(element, url) {
  return runTask(element, [element], () => fetchContent(url), (page) => element.replaceChildren(...page.body.childNodes));
}

function setMovieSelection(movie, rating, isSelected) {
  const refersToMovie = ([name, value]) => (name === "rate" ? value.slice(0, value.lastIndexOf("=")) : value) === movie;
  const parameters = new URLSearchParams([...new URLSearchParams(location.search)].filter((pair) => !refersToMovie(pair)));
  if (!isSelected && profile) for (const part of [profile.ratings, profile.times]) delete part[`id:${movie}`];
  if (isSelected) parameters.append(rating ? "rate" : "clicked", rating ? `${movie}=${rating}` : movie);
  updatePage(parameters);
}

function uploadExport(file) {
  const readBase64 = () => new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.readAsDataURL(file);
  });
  runTask("upload", [findElement("#drop")], async () => fetchContent(`${root}/page/profile`, { content: await readBase64() }), (matched) => {
    profile = matched;
    return updatePage();
  });
}

function changeRules(url, body, onSuccess = () => {}) {
  if (findElement("#new-rule").hasAttribute("aria-busy")) return;
  runTask("rules", [findElement("#rules"), findElement("#new-rule")], () => fetchContent(url, body), () => (onSuccess(), updatePage()));
}

function parseRuleForm(form) {
  const { action, which, factor, place, ends } = Object.fromEntries(new FormData(form));
  const [, name, operator, value] = which.match(/^\s*(\w+)\s*(<=|>=|=)\s*(.+)$/) ?? [];
  const target = operator ? { [{ "=": "attribute", "<=": "at_most", ">=": "at_least" }[operator]]: { [name]: value } } : { movie: which };
  return { action, ...target, ...{ boost: { factor }, pin: { place } }[action], ends: ends ? new Date(`${ends}T23:59:59`).toISOString() : null };
}

document.addEventListener("click", async (event) => {
  const target = event.target.closest("button");
  if (!target) return;
  // Ignore a double click's second click, since another row may be under the pointer by then.
  if (event.detail > 1) return event.preventDefault();
  const data = target.dataset;
  if ("pick" in data) {
    if (target.closest("#matches")) {
      findElement("#matches").replaceChildren();
      findElement("#search").value = "";
      findElement("#search").focus();
    }
    setMovieSelection(data.pick, data.rating, true);
  } else if ("unpick" in data) {
    setMovieSelection(data.unpick, null, false);
  } else if ("unload" in data) {
    profile = null;
    findElement("#export").value = "";
    updatePage();
  } else if ("choose" in data) {
    findElement("#search").value = data.choose;
    findElement("#search").focus();
    searchTitles();
  } else if ("more" in data) {
    await searchTitles({ n: Math.min(data.more, 400) });
    findElement("#search").focus();
  } else if ("drop" in data) {
    changeRules(`${root}/page/rules/drop`, { number: data.drop });
  } else if ("copy" in data) {
    getSelection().selectAllChildren(target.nextElementSibling);
    await navigator.clipboard?.writeText(target.nextElementSibling.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

document.addEventListener("toggle", ({ target }) => {
  if (target.open && target.dataset.terms) loadFragment(target.querySelector("div"), target.dataset.terms);
}, true);

let debounceTimer;
findElement("#search")?.addEventListener("input", ({ target }) => {
  clearTimeout(debounceTimer);
  latestTasks.delete(findElement("#matches"));
  findElement("#matches").removeAttribute("aria-busy");
  if (!target.value.trim()) return findElement("#matches").replaceChildren();
  debounceTimer = setTimeout(searchTitles, 120);
});

// Arrow keys move through the matches. Enter in the field selects the first, focuses its stars, or opens its page.
findElement("#search")?.closest("section").addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key], isInField = event.target.id === "search";
  if (!step && !(isInField && event.key === "Enter")) return;
  event.preventDefault();
  if (!step) {
    clearTimeout(debounceTimer);
    await searchTitles();
  }
  const focusTargets = [...document.querySelectorAll("#matches li")].map((row) => row.querySelector(isPlayground ? "button" : "a")).filter(Boolean);
  const next = focusTargets[focusTargets.findIndex((element) => element.closest("li").contains(event.target)) + (step ?? 1)];
  (next ?? findElement("#search")).focus();
  if (!step && next && !next.dataset.rating) next.click();
});

findElement("[data-controls]")?.addEventListener("change", ({ currentTarget: form }) => {
  const isDefault = ([name, value]) => value === "" || (value === "0" && form.elements[name].type === "range");
  const others = [...new URLSearchParams(location.search)].filter(([name]) => !form.elements.namedItem(name));
  updatePage(new URLSearchParams([...[...new FormData(form)].filter((pair) => !isDefault(pair)), ...others]));
});

findElement("#new-rule")?.addEventListener("change", ({ currentTarget: form }) => {
  for (const field of form.querySelectorAll("[data-for]")) {
    field.hidden = field.querySelector("input").disabled = field.dataset.for !== form.elements.action.value;
  }
});

findElement("#new-rule")?.addEventListener("submit", (event) => {
  event.preventDefault();
  changeRules(`${root}/page/rules`, parseRuleForm(event.target), () => (event.target.elements.which.value = ""));
});

findElement("#export")?.addEventListener("change", ({ target }) => target.files[0] && uploadExport(target.files[0]));

for (const name of ["dragover", "dragleave", "drop"]) {
  findElement("#drop")?.addEventListener(name, (event) => {
    event.preventDefault();
    findElement("#drop").classList.toggle("over", name === "dragover");
    if (name === "drop" && event.dataTransfer.files[0]) uploadExport(event.dataTransfer.files[0]);
  });
}

if (isPlayground) findElement("[data-controls]").addEventListener("submit", (event) => event.preventDefault());
if (isPlayground && location.hash.startsWith("#%7B")) {
  try {
    profile = JSON.parse(decodeURIComponent(location.hash.slice(1)));
    updatePage();
  } catch {
    showNotice("The export in this link is truncated.");
  }
}
savePlaygroundUrl();
