"""The real app, driven in Chromium."""

import re
from urllib.parse import parse_qs, urlsplit

import httpx
import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

from benchmarks.app_driver import ACCESS, PATIENCE_SECONDS, serving_app, wait_until_drawn
from tautrace.pipelines.outputs.tables import sheet
from tests.app import logs
from tests.support import table_of

expect.set_options(timeout=PATIENCE_SECONDS * 1000)

PAGES = {
    "Cost": "cost",
    "Compare": "compare",
    "Trends": "trends",
    "Reliability": "reliability",
    "Sessions": "sessions",
    "Data health": "health",
    "Leaderboard": "leaderboard",
}


@pytest.fixture(scope="module")
def demo_url(browser, demo):
    with serving_app(demo.folder.path) as url:
        yield url


@pytest.fixture(scope="module")
def awkward_url(browser, awkward):
    with serving_app(awkward.folder.path) as url:
        yield url


def drawn(page, *address):
    wait_until_drawn(page, *address)
    assert page.locator("[data-testid=stException]").count() == 0


def visit(page, url, *address):
    page.goto(url)
    drawn(page, *address)


def go_to(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title, exact=True).click()
    drawn(page, f"{PAGES[title]}?")


def tour(page):
    """Each page's answer, after checking that a table follows it and that no error does."""
    answers = {}
    for title in PAGES:
        go_to(page, title)
        answers[title] = page.locator("h1.answer").inner_text()
        assert page.locator("table").count() > 0, title
        assert page.locator("a:text('Start again')").count() == 0, title
        assert page.locator("[data-testid=stMain] img").count() == 0, title
    return answers


def cell(page, table, arm, heading):
    found = page.locator(f'table[aria-label="{table}"]')  # an open menu hides it from a search by role
    found.wait_for()
    place = [text.split("\n")[0] for text in found.locator("th").all_inner_texts()].index(heading)
    return found.locator("tbody tr", has=page.get_by_text(arm, exact=True)).locator("td").nth(place)


def number(text):
    return float(re.sub(r"[,%$+]", "", text).replace("−", "-"))


def test_every_page_of_the_demo_leads_with_its_answer(page, demo, demo_url):
    visit(page, demo_url)
    answers = tour(page)
    assert all(answer.endswith(".") for answer in answers.values())
    assert len(set(answers.values())) == len(PAGES)
    assert demo.table("leaderboard")["arm"][0] in answers["Leaderboard"]
    assert "2,500 sessions" in answers["Sessions"]
    expect(page.get_by_text("Simulated data")).to_be_visible()
    expect(page.get_by_text("Randomised: differences")).to_be_visible()


def test_every_page_of_a_real_benchmark_in_the_dark(page, corpus_snapshot):
    snapshot = corpus_snapshot("atif/milo-bench")
    page.emulate_media(color_scheme="dark")
    with serving_app(snapshot.folder.path) as url:
        visit(page, url)
        answers = tour(page)
        # 3 models, 12 tasks and 3 runs, by the corpus's own count: too few to separate the models.
        assert answers["Leaderboard"] == "Choose no model yet: it is too close to call."
        expect(page.locator("p.more").first).to_contain_text("do not separate")
        assert "108 sessions" in answers["Sessions"]
        assert page.locator(".rank").all_inner_texts() == ["1–3"] * 3
        expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(17, 21, 29)")
        go_to(page, "Reliability")
        expect(page.locator("svg.marks text").first).to_have_css("fill", "rgb(232, 235, 242)")


def test_a_filter_gives_the_commands_numbers_and_can_be_shared(page, demo, demo_url):
    by_plan = sheet(demo, "leaderboard", by="plan").table
    expected = by_plan.filter(segment="pro", component="model").row(0, named=True)
    visit(page, demo_url)
    page.get_by_role("button", name="All segments").click()
    page.get_by_role("combobox", name="plan").click()
    page.get_by_role("option", name="pro", exact=True).click()
    drawn(page, "in.plan=pro")
    assert expected["rank"] == 1

    def check():
        shown = cell(page, "Leaderboard", expected["arm"], "Net Improvement").locator("b").inner_text()
        assert number(shown) == pytest.approx(100 * expected["net_improvement"], abs=0.051)
        assert number(cell(page, "Leaderboard", expected["arm"], "Sessions").inner_text()) == expected["sessions"]

    check()
    page.wait_for_url(re.compile(r"in\.plan=pro"))
    visit(page, page.url, "in.plan=pro")  # a fresh load knows only the address
    check()
    go_to(page, "Cost")
    page.wait_for_url(re.compile(r"/cost\?in\.plan=pro"))
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_role("button", name="All segments")).to_be_visible()
    page.wait_for_url(re.compile(r"/cost\??$"))
    page.go_back()
    expect(page.get_by_role("button", name="plan: pro")).to_be_visible()


def test_two_clicks_lead_from_a_number_to_units_that_add_up_to_it(page, demo, demo_url):
    visit(page, demo_url)
    clicked = cell(page, "Leaderboard", "osprey-1", "Shell recovery")  # which no audit corrects
    rate = number(clicked.locator("small").inner_text())
    clicked.locator("a").click()
    drawn(page, "sessions?", "signal=bash_recovery")

    count, ids, total, units = int(page.locator("tfoot td").first.inner_text().split()[1]), [], 0, 0
    for start in range(0, count, 25):
        if start:
            page.get_by_role("button", name="Next").click()
            drawn(page, f"start={start}")
        ids += page.locator("tbody td.id a").all_inner_texts()
        total += sum(map(number, page.locator("tbody td.total").all_inner_texts()))
        units += sum(map(number, page.locator("tbody td.units").all_inner_texts()))
    assert count > 25 and len(set(ids)) == count
    assert 100 * total / units == pytest.approx(rate, abs=0.051)
    evidence = table_of(demo, "evidence").filter(pl.col("session_id").is_in(ids), signal="bash_recovery")
    assert (evidence["score"].sum(), evidence.height) == (total, units)

    row = page.locator("tbody tr").last
    score, of = (row.locator(f"td.{name}").inner_text() for name in ("total", "units"))
    row.locator("td.id a").click()
    drawn(page, "session=")
    expect(page.locator("details.units summary").first).to_have_text(f"Shell recovery{score} of {of}")
    reason = evidence.filter(session_id=ids[-1])["reason"][0]
    expect(page.locator(".entry.scored .mark", has_text=reason).first).to_be_visible()


def test_a_heading_sorts_its_table(page, demo, demo_url):
    by_cost = demo.table("costs").filter(component="model").sort("cost_per_session")["arm"].to_list()
    by_rank = demo.table("leaderboard").filter(component="model")["arm"].to_list()
    visit(page, demo_url)
    table = page.get_by_role("table", name="Leaderboard")
    for heading, arms in (
        ("Cost a session", by_cost[::-1]),
        ("Cost a session", by_cost),
        ("Cost a session", by_rank),
        ("Model", sorted(by_rank)),
        ("Net Improvement", by_rank),
    ):
        table.get_by_role("button", name=heading).click()
        expect(table.locator(".arm")).to_have_text(arms)


def test_a_download_holds_the_filtered_table_and_its_stamp(page, demo, demo_url):
    visit(page, f"{demo_url}/?in.plan=pro", "in.plan=pro")
    page.get_by_role("button", name="Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    assert download.value.suggested_filename == f"leaderboard-{demo.run_id}-filtered.xlsx"
    with open(download.value.path(), "rb") as file:
        book = openpyxl.load_workbook(file)
    head, *rows = book["data"].values
    expected = sheet(demo, "leaderboard", by="plan").table.filter(segment="pro", component="model")
    assert [row[head.index("net_improvement")] for row in rows] == pytest.approx(expected["net_improvement"].to_list())
    about = dict(book["about"].values)
    assert (about["run"], about["filters"]) == (demo.run_id, "plan: pro")


def test_markup_in_the_logs_stays_text(page, awkward_url):
    visit(page, awkward_url)
    tour(page)  # which ends on the leaderboard
    expect(page.locator("p.more").first).to_contain_text('<img src="/planted.png">')
    page.get_by_role("button", name="All segments").click()
    expect(page.get_by_test_id("stPopoverBody")).to_contain_text("![x](/planted.png) **bold** $x$")
    page.keyboard.press("Escape")
    page.locator("table a[href*='signal=verified']").first.click()
    drawn(page, "sessions?")
    assert parse_qs(urlsplit(page.url).query)["arm"][0] in logs.ARMS
    page.locator("td.id a").first.click()
    drawn(page, "session=")
    expect(page.locator(".entry.user")).to_contain_text('<img src="/planted.png"> ![x](/planted.png) **bold** $x$')
    assert page.locator("[data-testid=stMain] :is(img, .katex)").count() == 0


def test_a_transcript_of_2000_calls_opens_at_what_was_scored(page, awkward_url):
    visit(page, f"{awkward_url}/sessions?session=s00900&signal=bash_recovery", "session=")
    assert page.locator(".entry").count() == 100
    expect(page.locator(".entry.focused")).to_contain_text("syntax error")
    expect(page.locator(".entry.focused .notice")).to_be_in_viewport()
    page.get_by_role("button", name="Last").first.click()
    drawn(page, "start=2000")
    expect(page.locator(".entry").last).to_contain_text("Tidied.")
    page.get_by_placeholder("Find in this session").fill("part1234.txt")
    page.keyboard.press("Enter")
    drawn(page, "find=part1234")
    expect(page.locator(".entry.focused .text mark")).to_be_in_viewport()
    expect(page.locator(".entry")).to_have_count(100)


def test_back_returns_to_the_view_that_was_left(page, demo_url):
    visit(page, f"{demo_url}/leaderboard")
    expect(page.get_by_text("Page not found")).to_have_count(0)
    comparison = f"{demo_url}/compare?a.model=heron-2&b.model=osprey-1&in.plan=pro"
    visit(page, comparison)
    go_to(page, "Trends")
    assert page.url == f"{demo_url}/trends?in.plan=pro"
    page.go_back()
    drawn(page, "compare?", "a.model=heron-2")
    assert page.url == comparison


def test_a_phone_has_room_for_the_names_of_arms(page, demo_url):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, demo_url)
    for names in (".plot .who", "td .arm"):
        boxes = page.locator(names).evaluate_all("all => all.map(e => [e.scrollWidth - e.clientWidth, e.offsetHeight])")
        assert boxes and all(cut <= 0 and height < 45 for cut, height in boxes)


def test_a_new_snapshot_appears_without_a_restart(page, tmp_path):
    with serving_app(tmp_path / "store") as url:
        visit(page, url)
        expect(page.locator("h1.answer")).to_have_text("Nothing is published here yet.")
        logs.store_of(tmp_path, logs.trial({"old": 50}, 30))
        expect(page.locator(".page-end")).to_contain_text("30 sessions")
        logs.store_of(tmp_path, logs.trial({"old": 50, "new": 80}, 50, first=1000), name="later")
        expect(page.locator(".page-end")).to_contain_text("130 sessions")
        expect(page.get_by_role("table", name="Leaderboard")).to_contain_text("new")


def test_a_stranger_needs_the_key_for_a_link_and_for_a_download(page, demo_url):
    page.context.clear_cookies()
    page.set_extra_http_headers(stranger := {"X-Forwarded-For": "127.0.0.2"})
    assert page.goto(f"{demo_url}/?in.plan=pro").status == 403
    page.get_by_label("Key").fill(ACCESS.key)
    page.keyboard.press("Enter")
    drawn(page, "in.plan=pro")
    assert page.url == f"{demo_url}/?in.plan=pro"
    page.get_by_role("button", name="Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    assert page.request.get(download.value.url).status == 200
    assert httpx.get(download.value.url, headers=stranger).status_code == 403
