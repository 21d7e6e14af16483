"""Chromium on the real MLflow UI and on the report."""

import os
import re
import shutil

import pytest
from evaluation.made_up import ablation, hundred_jobs, reported
from playwright.sync_api import expect, sync_playwright
from support import fail, serving

expect.set_options(timeout=60_000)

FIRST_SCREEN = """[...document.querySelectorAll("h2, p, li, img")]
    .filter(each => each.getBoundingClientRect()[each.alt ? "top" : "bottom"] < innerHeight)
    .map(each => each.alt || each.innerText).join(" ")"""
CUT_OFF = """[...document.querySelectorAll("html, .scroll, th, td")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText.slice(0, 80))"""
# In pixels on the screen: of the page's text, and of that in its plots
TEXT_SIZES = r"""[
    ...[...document.querySelectorAll("body *")].map(each => parseFloat(getComputedStyle(each).fontSize)),
    ...[...document.images].flatMap(image => {
        const svg = atob(image.src.split(",")[1]), scale = image.width / svg.match(/viewBox="0 0 (\S+)/)[1];
        return [...svg.matchAll(/font-size: ([\d.]+)px/g)].map(size => size[1] * scale);
    }),
]"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[loopback_only])


def assert_readable(frame):
    assert frame.evaluate(CUT_OFF) == []
    assert min(frame.evaluate(TEXT_SIZES)) >= 11


def test_the_report_is_whole_without_a_network(browser, finished):
    page, requested = browser.new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    for name, pictures in ("faces.html", 12), ("index.html", 3):
        page.goto((finished.project.reports / name).as_uri())
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == pictures
    assert len([url for url in requested if not url.startswith("data:")]) == 2


def assert_opens_on_the_answer(page, path):
    page.goto(path.as_uri())
    for width, height in (1280, 800), (768, 1024), (390, 844):
        page.set_viewport_size({"width": width, "height": height})
        opening = page.evaluate(FIRST_SCREEN)
        assert re.search(
            r"Champion.*\d° geodesic error.*orse than.*Differences from the baseline", opening, re.S
        )
        assert_readable(page)


def test_the_report_opens_on_the_answer_on_a_desktop_and_a_phone(browser, finished, tmp_path):
    page = browser.new_page()
    for reports in finished.project.reports, reported(ablation(tmp_path, real=True)):
        assert_opens_on_the_answer(page, reports / "index.html")


def test_100_jobs_fold_to_each_variants_best_and_unfold_with_nothing_cut_off(browser, tmp_path):
    page = browser.new_page()
    assert_opens_on_the_answer(page, reported(hundred_jobs(tmp_path)) / "index.html")
    rows = page.locator("#table-errors-full tbody tr:visible")
    assert rows.count() == 5
    for box in page.locator("label input").all():
        box.check()
    assert rows.count() == 50
    assert_readable(page)


@pytest.mark.cluster
def test_the_mlflow_ui_leads_to_the_report_the_runs_a_curve_and_the_champion(browser, finished):
    experiment = finished.mlflow.get_experiment_by_name("headpose").experiment_id
    with serving(["headpose", "ui"], finished.root) as address:
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.add_locator_handler(page.get_by_role("dialog"), lambda notice: notice.press("Escape"))
        page.goto(f"{address}/#/experiments/{experiment}/runs")
        page.get_by_role("link", name="headpose study").click()
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("latex", exact=True)).to_be_visible()
        page.get_by_text("index.html", exact=True).first.click()
        report = page.locator("iframe.mlflow-html-iframe").element_handle().content_frame()
        expect(report.get_by_role("heading", name="Champion of protocol mine small")).to_be_in_viewport(
            ratio=1
        )
        expect(report.get_by_text("° geodesic error")).to_be_in_viewport(ratio=1)
        assert_readable(report)
        report.get_by_role("link", name="Training and cost").click()
        expect(report.get_by_role("img", name="Learning curves")).to_be_in_viewport()
        page.get_by_role("tab", name="Overview").click()
        page.get_by_role("link", name="mine-small-0").first.click()
        page.get_by_role("link", name="val_geodesic", exact=True).click()
        expect(page.locator(".js-plotly-plot .scatterlayer path.js-line").first).to_have_attribute(
            "d", re.compile("L")
        )
        page.goto(f"{address}/#/models")
        page.get_by_role("link", name="headpose-mine").click()
        expect(page.get_by_text("champion").first).to_be_visible()
        page.get_by_role("link", name="Version 1").click()
        expect(page.get_by_text("Starting weights:")).to_be_visible()


def test_ui_without_a_store_says_what_to_do(tmp_path):
    assert "dvc repro" in fail("ui", cwd=tmp_path)
