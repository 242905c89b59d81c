"""The web page in a real browser."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import serve
from tests.service.backing import program
from tests.service.support import large, linear, table

EXAMPLE = Path(__file__).parents[2] / "examples" / "diabetes"
KEY = "k" * 32
QUIET = ["--disable-background-networking", "--no-proxy-server", "--disable-component-update"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, ONLY_LOOPBACK])


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, a policy is broken or anything outside is asked for."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:")) for url in asked)


def drop(page, zone, content, name):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    expect(page.locator("#audit")).to_be_visible()
    page.locator(f"#{zone}-drop input").set_input_files(file)


def fill_in(page, model, data, target):
    drop(page, "model", model, "<b>model.onnx")
    drop(page, "data", data, "=1+1.csv")
    page.locator("#target").select_option(target)


def test_from_upload_to_report_and_the_same_job_with_curl(page, served):
    page.goto(served.url)
    files = ((EXAMPLE / name).read_bytes() for name in ("model.onnx", "test.csv"))
    fill_in(page, *files, "progression")
    page.get_by_label("shap", exact=True).check()
    page.get_by_text("Scorers, repeats and other options").click()
    page.locator("#job-options [name=scoring]").fill("r2")
    page.locator("#job-options [name=n_repeats]").fill("30")
    page.locator("#start").click()
    expect(page.locator("#job-status")).to_have_text("Succeeded")
    report = page.frame_locator("#report")
    expect(report.locator("#result-0 svg")).to_contain_text("0.204")
    expect(report.locator("#result-1")).to_contain_text("Every row's values")
    expect(page.locator("#jobs li").first).to_contain_text("permutation, shap")
    with page.expect_download() as download:
        page.get_by_role("button", name="csv", exact=True).first.click()
    assert "s5" in Path(download.value.path()).read_text()

    command = page.locator("#curl").text_content()
    program("curl")
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    again = json.loads(subprocess.check_output(["sh", "-c", command], env=environment))
    assert again["results"][0]["importances"][0]["mean"] == pytest.approx(0.204, abs=5e-4)


def test_a_refused_upload_says_why_and_another_can_follow(page, served):
    page.goto(served.url)
    drop(page, "model", b"<b>not a model", "<b>x.onnx")
    expect(page.locator("#model-drop + .problem")).to_contain_text("ONNX")
    expect(page.locator("#model-drop .state")).to_have_text("<b>x.onnx · refused")
    page.locator("#start").click()
    expect(page.locator("#refusal")).to_have_text("Choose a model and a table first.")
    drop(page, "model", linear(), "model.onnx")
    expect(page.locator("#model-drop")).to_have_attribute("data-look", "ready")
    expect(page.locator("#model-drop + .problem")).to_be_empty()


def test_a_running_job_shows_progress_and_can_be_canceled(page, served):
    page.goto(served.url)
    fill_in(page, *large().values(), "y")
    page.get_by_text("Scorers, repeats and other options").click()
    page.locator("#job-options [name=n_repeats]").fill("10000")
    page.locator("#start").click()
    expect(page.locator("#job-status")).to_contain_text("Running")
    page.locator("#cancel").click()
    expect(page.locator("#job-status")).to_have_text("Canceled")


def test_with_a_key_by_keyboard_on_a_narrow_screen(page):
    names = ["<b>x", "$a_$", *"abcdefghijklmn"]
    with serve(workers=1, env={"HINGEON_API_KEYS": f"ada:{KEY}"}) as service:
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(service.url)
        for key, then in [("wrong", "#trouble"), (KEY, "#audit")]:
            expect(page.locator("#key")).to_be_focused()
            page.keyboard.type(f"{key}\n")
            expect(page.locator(then)).to_be_visible()
        fill_in(page, linear(), table(names=names), "y")
        expect(page.locator("#target option").nth(1)).to_have_text("<b>x")
        page.locator("#target").focus()
        while not page.evaluate("document.activeElement.id === 'start'"):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#job-title")).to_have_text("<b>model.onnx on =1+1.csv")
        expect(page.frame_locator("#report").locator("#result-0 svg")).to_contain_text("<b>x")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert KEY not in page.content()


def test_the_api_reference_needs_nothing_from_outside(page, served):
    response = page.goto(f"{served.url}/docs")
    assert "default-src 'none'" in response.headers["content-security-policy"]
    expect(page.get_by_text("/v1/methods").first).to_be_visible()
