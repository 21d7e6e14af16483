"""Chromium on the real MLflow UI and on the report."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import fail, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[loopback_only])


def test_the_report_is_whole_without_a_network(browser, finished):
    page, requested = browser.new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    for name, pictures in ("faces.html", 12), ("index.html", 3):
        page.goto((finished.project.reports / name).as_uri())
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == pictures
    page.get_by_role("link", name="Plots").click()
    expect(page.get_by_role("img", name="Learning curves")).to_be_in_viewport()
    mae = finished.report("results.csv").splitlines()[1].split(",")[9]
    expect(page.get_by_role("row", name="small").first).to_contain_text(f"{float(mae):.2f}")
    assert len([url for url in requested if not url.startswith("data:")]) == 2


def test_the_mlflow_ui_leads_to_the_runs_a_curve_and_the_champion(browser, finished):
    experiment = finished.mlflow.get_experiment_by_name("headpose").experiment_id
    with serving(["headpose", "ui"], finished.root) as address:
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.add_locator_handler(page.get_by_role("dialog"), lambda notice: notice.press("Escape"))
        page.goto(f"{address}/#/experiments/{experiment}/runs")
        page.get_by_role("link", name="headpose study").click()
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
