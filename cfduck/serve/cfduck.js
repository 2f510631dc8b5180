// Shelves of recommendations for a shop's pages. docs/website-integration.md says how to use it.
(() => {
  if (customElements.get("cfduck-shelf")) return; // The page includes the script more than once.
  // A module has no currentScript, and import.meta is a syntax error in a classic script. A stack trace has the URL in both.
  const baseUrl = new URL(".", document.currentScript?.src || new Error().stack.match(/https?:\/\/[^\s?]+\//)[0]);
  // The server's limits on one request.
  const MAX_SHELVES = 10, MAX_ITEM_IDS = 200, MAX_EXCLUDED_IDS = 500, MAX_ID_LENGTH = 500;
  const STORAGE_KEY = "cfduck-visitor";
  const STYLE = `
    :host { display: block }
    :host(:not([filled])) { display: none }
    :host([hidden]) { display: none !important }
    div { position: relative }
    h2 { font-size: 1.25em; margin: 0 0 .6em }
    ul { display: flex; gap: var(--cfduck-gap, 1em); margin: 0; padding: .25em; list-style: none; overflow-x: auto; scroll-snap-type: x proximity }
    li { flex: 0 0 var(--cfduck-width, min(11em, 42vw)); min-width: 0; scroll-snap-align: start }
    a { display: grid; gap: .35em; color: inherit; text-decoration: none; overflow-wrap: anywhere }
    a:hover [part=title] { text-decoration: underline }
    a:focus-visible { outline: 2px solid; outline-offset: 2px }
    [part=frame] { aspect-ratio: 1; overflow: hidden; border-radius: var(--cfduck-radius, .5em); background: #8882 }
    img { width: 100%; height: 100%; object-fit: cover }
    [part=price] { font-weight: 600 }
    button { position: absolute; top: calc(var(--cfduck-width, min(11rem, 42vw)) / 2 - 1rem); width: 2.5rem; height: 2.5rem; padding: 0; font: 1.5rem/1 system-ui;
      border: 1px solid #8886; border-radius: 50%; background: Canvas; color: CanvasText; box-shadow: 0 1px 4px #0004; cursor: pointer }
    [part~=previous] { inset-inline-start: .5rem }
    [part~=next] { inset-inline-end: .5rem }`;
  const GUEST_ID = /^(0|-1|null|none|(guest|anonymous|anon|unknown)(.?(user|customer))?)?$/i;
  const shelves = new Set(), pendingShelves = new Set();
  let token, customer, visitor, eventQueue = [], flushTimer, updateTimer, viewedItems = new Set(), isReady = false, isLoading = false;
  // visitorRecord is "ID", or "ID.HASH" once a customer has used the id. It is what localStorage holds.
  let visitorRecord, isVisitorStored = false, isVisitorPinned = false, hasUsedVisitor = false;

  const withStorage = (action) => { try { return action(localStorage); } catch { return null; } };
  const readStoredRecord = () => withStorage((storage) => storage.getItem(STORAGE_KEY));
  const getItemIds = (shelf) => (shelf.getAttribute("item") ? [shelf.getAttribute("item")] : (shelf.getAttribute("items") || "").split(",").map((id) => id.trim()).filter(Boolean));
  // productIds are the server's ids for a shelf's item ids, which may be SKUs.
  const getPageItemIds = () => [...shelves].flatMap((shelf) => [...getItemIds(shelf), ...shelf.productIds]);

  // No markup is parsed, since a page that requires Trusted Types forbids innerHTML.
  function createElement(name, attributes, ...children) {
    const element = document.createElement(name);
    for (const attribute of Object.entries(attributes)) element.setAttribute(...attribute);
    element.append(...children);
    return element;
  }

  function clearVisitor() {
    visitor = visitorRecord = undefined;
    isVisitorStored = isVisitorPinned = false;
    eventQueue = [];
    viewedItems = new Set();
  }

  // Another tab withdraws consent by deleting the stored id. A page in the back/forward cache gets no storage event for that.
  function hasConsent() {
    if (isVisitorStored && !readStoredRecord()) clearVisitor();
    return Boolean(visitor);
  }

  function getVisitorId() {
    if (!hasConsent()) return null;
    // A page that has no token by its first use of the id has no customer: they may have logged out by a page load.
    syncVisitor(!hasUsedVisitor);
    hasUsedVisitor = true;
    return visitor;
  }

  // Never rejects. Returns the response's status and fields, or an empty object if there was no JSON response.
  async function postJson(route, body, options) {
    try {
      const response = await fetch(new URL(route, baseUrl), { method: "POST", credentials: "omit", body: JSON.stringify({ visitor: getVisitorId(), token, ...body }), ...options });
      const fields = await response.json(), message = fields.error ?? fields.warning;
      if (message) console.warn("cfduck:", message);
      return { status: response.status, ...fields };
    } catch { return {}; }
  }

  function flushEvents() {
    clearTimeout(flushTimer);
    while (hasConsent() && eventQueue.length) postJson("events", { events: eventQueue.splice(0, 50) }, { keepalive: true });
  }

  function track(kind, item, listId) {
    if (!hasConsent()) return;
    eventQueue.push({ item_id: String(item), kind, list_id: listId });
    if (!isReady) return;
    clearTimeout(flushTimer);
    if (kind === "impression") flushTimer = setTimeout(flushEvents, 500);
    else flushEvents();
  }

  // A view is reported each time an id becomes some shelf's `item`, however many shelves have it.
  function reportViews() {
    if (!hasConsent()) return;
    const previousItems = viewedItems;
    viewedItems = new Set([...shelves].map((shelf) => shelf.getAttribute("item")).filter(Boolean));
    for (const item of viewedItems) if (!previousItems.has(item)) track("view", item);
  }

  // A card counts as an impression once half of it has been visible for a second.
  const observer = new IntersectionObserver((entries) => {
    for (const { target, intersectionRatio } of entries) {
      clearTimeout(target.timer);
      if (intersectionRatio < 0.5) continue;
      target.timer = setTimeout(() => {
        if (!hasConsent() || document.hidden) return;
        observer.unobserve(target);
        target.report("impression");
      }, 1000);
    }
  }, { threshold: 0.5 });

  function observeUnseenCards() {
    for (const shelf of shelves) for (const card of shelf.cards) if (!card.isSeen) { observer.unobserve(card); observer.observe(card); }
  }

  function toHttpUrl(text) {
    try {
      const url = new URL(text, location.href);
      return text && /^https?:$/.test(url.protocol) ? url.href : null;
    } catch { return null; }
  }

  function formatPrice(shelf, price) {
    const currency = shelf.getAttribute("currency");
    try {
      return currency && price && !isNaN(price) ? new Intl.NumberFormat(undefined, { style: "currency", currency }).format(price) : price;
    } catch { return price; }
  }

  function createDefaultCardContent() {
    return createElement("a", { part: "card", "data-field": "link" },
      createElement("span", { part: "frame" }, createElement("img", { "data-field": "image", alt: "", loading: "lazy" })),
      ...["title", "price"].map((name) => createElement("span", { part: name, "data-field": name })));
  }

  function createCard(shelf, template, item, listId) {
    const card = createElement("li", {}, template ? template.content.cloneNode(true) : createDefaultCardContent());
    card.itemId = item.movie_id;
    for (const node of card.querySelectorAll("[data-field]")) {
      const name = node.dataset.field, url = toHttpUrl(item[name]);
      if (node.localName === "a") { if (url) node.href = url; }
      else if (node.localName === "img") { if (url) node.src = url; else node.remove(); }
      else node.textContent = (name === "price" ? formatPrice(shelf, item.price) : item[name]) ?? "";
    }
    card.report = (kind) => { card.isSeen = true; track(kind, item.movie_id, listId); };
    for (const type of ["click", "auxclick"]) card.addEventListener(type, (event) => event.button < 2 && card.report("click"));
    observer.observe(card);
    return card;
  }

  // The buttons are for pointers. A keyboard scrolls the row by moving the focus through its cards.
  function createScrollButton(shelf, name, label, direction) {
    const button = createElement("button", { part: `button ${name}`, type: "button", tabindex: -1, "aria-hidden": true, hidden: "" }, label);
    button.addEventListener("click", () => {
      const sign = getComputedStyle(shelf).direction === "rtl" ? -direction : direction;
      shelf.row.scrollBy({ left: sign * shelf.row.clientWidth * 0.8, behavior: matchMedia("(prefers-reduced-motion)").matches ? "auto" : "smooth" });
    });
    return button;
  }

  function updateScrollButtons({ row, previousButton, nextButton }) {
    // Scroll snapping stops short of each end by the row's padding.
    const tolerancePixels = 12, offset = Math.abs(row.scrollLeft);
    previousButton.hidden = offset < tolerancePixels;
    nextButton.hidden = row.scrollWidth - row.clientWidth - offset < tolerancePixels;
  }

  // A product can become the page's own, or enter the cart, after a shelf that shows it was loaded.
  function hidePageItems() {
    const pageItemIds = new Set(getPageItemIds());
    for (const shelf of shelves) {
      for (const card of shelf.cards) card.style.display = pageItemIds.has(card.itemId) ? "none" : "";
      shelf.toggleAttribute("filled", shelf.cards.some((card) => !card.style.display));
      updateScrollButtons(shelf);
    }
  }

  // With no list, empties the shelf.
  function renderShelf(shelf, { items = [], item_ids = [], list_id } = {}) {
    const template = shelf.querySelector("template");
    for (const card of shelf.cards) { clearTimeout(card.timer); observer.unobserve(card); }
    shelf.cards = items.map((item) => createCard(shelf, template, item, list_id));
    shelf.productIds = item_ids;
    shelf.customRow?.remove();
    shelf.row.replaceChildren(...(template ? [] : shelf.cards));
    shelf.row.scrollLeft = 0;
    shelf.row.parentNode.hidden = Boolean(template);
    // A site's own cards stay outside the shadow DOM, where its styles reach them.
    if (template) shelf.append(shelf.customRow = createElement("ul", { part: "row" }, ...shelf.cards));
  }

  async function loadBatch(batch) {
    const shownIds = [...shelves].filter((shelf) => !batch.includes(shelf) && !pendingShelves.has(shelf)).flatMap((shelf) => shelf.cards.map((card) => card.itemId));
    const body = {
      shelves: batch.map((shelf) => ({ placement: shelf.getAttribute("placement"), item_ids: getItemIds(shelf).slice(-MAX_ITEM_IDS) })),
      excluded_ids: [...new Set([...getPageItemIds(), ...shownIds])].filter((id) => id.length <= MAX_ID_LENGTH).slice(0, MAX_EXCLUDED_IDS),
    };
    const response = await postJson("shelves", body, { signal: AbortSignal.timeout(3000) });
    // A shelf that is pending again has changed, or its customer has, since the request was sent.
    batch.forEach((shelf, index) => pendingShelves.has(shelf) || renderShelf(shelf, response.shelves?.[index]));
    hidePageItems();
    // One invalid shelf fails the whole request. Request each separately, so that only that one stays empty.
    if (batch.length > 1 && [400, 422].includes(response.status)) for (const shelf of batch) if (!pendingShelves.has(shelf)) await loadBatch([shelf]);
  }

  // Requests are sequential, so that each can exclude the cards of those before it. A hidden shelf stays pending.
  async function loadShelves() {
    if (isLoading) return;
    isLoading = true;
    try {
      for (let batch; (batch = [...shelves].filter((shelf) => pendingShelves.has(shelf) && !shelf.hidden).slice(0, MAX_SHELVES)).length;) {
        for (const shelf of batch) pendingShelves.delete(shelf);
        await loadBatch(batch);
      }
    } finally { isLoading = false; }
  }

  function updatePage() {
    isReady = true;
    hidePageItems();
    loadShelves();
    reportViews();
    flushEvents();
  }

  // The changes of one task share an update, and so a request.
  function scheduleUpdate() {
    if (isReady) updateTimer ??= setTimeout(() => { updateTimer = undefined; updatePage(); });
  }

  function scheduleLoad(shelf) {
    pendingShelves.add(shelf);
    shelf.productIds = [];
    scheduleUpdate();
  }

  // Returns the token's subject, which is the same in a renewed token, or undefined for a guest.
  function parseCustomer(jwt) {
    try {
      const subject = String(JSON.parse(atob(jwt.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub);
      return GUEST_ID.test(subject) ? undefined : subject;
    } catch { return jwt ? String(jwt) : undefined; }
  }

  // FNV-1a, salted with the visitor id, so that the customer's id is not stored in the browser.
  function hashCustomer(id) {
    let hash = 0x811c9dc5;
    for (const character of id + customer) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
    return (hash >>> 0).toString(16);
  }

  // Adopts the stored visitor id, or replaces it if it belongs to a customer other than this page's. With no customer, the id is
  // replaced only if isLoggedOut: a tab that was opened before a login has no token, although the customer is still there.
  function syncVisitor(isLoggedOut) {
    // A tab with a customer keeps its id, so that after a logout in another tab it cannot claim the next person's.
    if (isVisitorPinned) return;
    const previousRecord = readStoredRecord() || visitorRecord || "";
    let [id, customerHash] = previousRecord.split(".");
    if (!id || (customerHash && (customer ? customerHash !== hashCustomer(id) : isLoggedOut))) {
      id = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
      customerHash = undefined;
    }
    if (customer) customerHash = hashCustomer(id);
    visitor = id;
    visitorRecord = customerHash ? `${id}.${customerHash}` : id;
    isVisitorPinned = Boolean(customer);
    if (visitorRecord !== previousRecord) withStorage((storage) => storage.setItem(STORAGE_KEY, visitorRecord));
    isVisitorStored = Boolean(readStoredRecord());
  }

  function consent(isGiven = true) {
    if (!isGiven) {
      clearVisitor();
      withStorage((storage) => storage.removeItem(STORAGE_KEY));
      return;
    }
    if (!hasConsent()) syncVisitor(false);
    scheduleUpdate();
    observeUnseenCards();
  }

  function identify(newToken) {
    // Queued events are the previous customer's. With none, they are sent with the new token.
    if (customer) flushEvents();
    const previousToken = token, previousCustomer = customer;
    customer = parseCustomer(newToken);
    token = customer && String(newToken);
    if (customer !== previousCustomer) isVisitorPinned = false;
    if (hasConsent()) syncVisitor(true);
    if (token === previousToken) return;
    for (const shelf of shelves) { renderShelf(shelf); scheduleLoad(shelf); }
    hidePageItems();
  }

  customElements.define("cfduck-shelf", class extends HTMLElement {
    static observedAttributes = ["placement", "item", "items", "currency", "heading", "hidden"];
    cards = [];
    productIds = [];
    headingElement = createElement("h2", { part: "heading", hidden: "" });
    row = createElement("ul", { part: "row" });
    previousButton = createScrollButton(this, "previous", "\u2039", -1);
    nextButton = createScrollButton(this, "next", "\u203a", 1);

    constructor() {
      super();
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLE);
      this.attachShadow({ mode: "open" }).append(this.headingElement, createElement("slot", {}), createElement("div", {}, this.row, this.previousButton, this.nextButton));
      this.shadowRoot.adoptedStyleSheets = [sheet];
      this.row.addEventListener("scroll", () => updateScrollButtons(this));
      new ResizeObserver(() => updateScrollButtons(this)).observe(this.row);
    }

    connectedCallback() { shelves.add(this); scheduleLoad(this); }
    disconnectedCallback() { shelves.delete(this); pendingShelves.delete(this); scheduleUpdate(); }

    attributeChangedCallback(name, oldValue, value) {
      if (name === "heading") Object.assign(this.headingElement, { textContent: value, hidden: !value });
      else if (name === "hidden") scheduleUpdate();
      else if (value !== oldValue && shelves.has(this)) scheduleLoad(this);
    }
  });

  // The stub's object is reused, and its functions now run their calls, since the page may hold references to them.
  const stub = window.cfduck?.queue ? window.cfduck : { queue: [] }, queuedCalls = stub.queue;
  const runCall = ([name, args]) => stub[name](...args);
  window.cfduck = Object.assign(stub, { consent, identify, track, getVisitorId, queue: { push: runCall } });
  queuedCalls.forEach(runCall);

  addEventListener("storage", ({ key, newValue }) => key === STORAGE_KEY && !newValue && clearVisitor());
  addEventListener("pagehide", flushEvents);
  document.addEventListener("visibilitychange", () => (document.hidden ? flushEvents() : observeUnseenCards()));

  // The first request waits for DOMContentLoaded and its listeners, which may call identify. An async script can run before or after it.
  const hasDomLoaded = document.readyState === "complete" || performance.getEntriesByType("navigation")[0]?.domContentLoadedEventStart > 0;
  if (hasDomLoaded) setTimeout(updatePage);
  else document.addEventListener("DOMContentLoaded", () => setTimeout(updatePage), { once: true });
})();
