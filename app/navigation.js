// The menu's links take the filters along in one step of the history, and a linked event is scrolled into view.
if (!window.tautraceNavigates) {
  window.tautraceNavigates = true;

  // Streamlit would empty the query, and putting it back afterwards is a second step, which Back then lands on.
  const followMenu = (event) => {
    const link = event.target.closest?.("a[data-testid*=Nav][href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    const kept = [...new URLSearchParams(location.search)].filter(([name]) => SHARED.some((s) => name.startsWith(s)));
    const to = new URL(link.href);
    to.search = new URLSearchParams(kept);
    if (to.href === location.href) return;
    const phoneMenu = link.closest("[data-testid=stSidebar]");
    if (!phoneMenu && !link.closest("[data-testid=stHeader]")) return location.assign(to); // closes the overflow menu
    phoneMenu?.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
    history.pushState({}, "", to);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  };
  document.addEventListener("click", followMenu, true);

  let shown = null;
  const scrollToEvent = () => {
    const entry = document.querySelector("[data-focus]");
    if (!entry) return (shown = null);
    if (entry.dataset.focus === shown || document.querySelector("[data-testid=stSkeleton]")) return;
    shown = entry.dataset.focus;
    requestAnimationFrame(() => {
      entry.scrollIntoView({ block: "start" });
      entry.querySelector(".text mark")?.scrollIntoView({ block: "center" });
    });
  };
  new MutationObserver(scrollToEvent).observe(document.body, { childList: true, subtree: true });
  scrollToEvent(); // a quick server has drawn the page before this script runs
}
