"""The page, in real Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from analyses import edited_at_random, phantom_analysis, with_masks, with_phases
from breast_dce.core.result import Contrast, ModelInfo
from breast_dce.measure.findings import measure_findings
from breast_dce.reports.html import MAX_PICTURED_LESIONS, render_report
from breast_dce.reports.text import report_text

HOSTILE = '</pre></script><img src="x.png" onerror="document.title=1"><b id="forged">{{ 7 * 7 }} & Müller'
EXAMS = {
    "bilateral": phantom_analysis,
    "one breast": lambda: phantom_analysis(plane="sagittal", side="left"),
    "no lesion": lambda: phantom_analysis(lesions=()),
    "one phase": lambda: phantom_analysis(posts=1),
    "no times": lambda: with_phases(phantom_analysis(), lambda _, phase: replace(phase, time_s=None)),
    "T1 alone": lambda: phantom_analysis(posts=0),
    "no contrast": lambda: replace(phantom_analysis(contrast=0.0), contrast=Contrast(False, "The heart stays dark.")),
}


def html_of(analysis):
    return render_report(analysis, measure_findings(analysis))


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report from a file. Whatever a test then does, the page must log no error and ask for nothing else."""
    context = browser.new_context(viewport={"width": 1100, "height": 900}, offline=True)
    page, path = context.new_page(), tmp_path / "report.html"
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def show_report(analysis):
        path.write_text(html_of(analysis), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show_report
    context.close()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []


@pytest.mark.parametrize("name", EXAMS)
def test_every_kind_of_exam_gives_a_whole_page(show, name):
    page = show(EXAMS[name]())
    assert "not a medical device" in page.inner_text("header")
    assert not re.search(r"\b(None|nan|inf)\b", page.inner_text("body"))
    assert page.evaluate("document.images.length > 3 && [...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_each_switch_changes_its_own_lesions_pictures_only(show):
    page = show(phantom_analysis())
    card = page.locator("#lesion-1")
    seen = {card.locator(".stage").screenshot()}
    for title in ("Outline", "Unsubtracted", "Curve types", "ResNet"):
        card.get_by_label(title, exact=True).click()
        seen.add(card.locator(".stage").screenshot())
    assert len(seen) == 5
    for title, layer in (("YOLO", "yolo"), ("Fused", "fused")):
        card.get_by_label(title, exact=True).click()
        shown = {image.get_attribute("class") for image in card.locator(".stage img:visible").all()}
        assert shown == {"layer-base", "layer-post", f"layer-{layer}"}
    assert page.locator("#lesion-2 .stage img:visible").count() == 3
    assert page.locator("#lesion-2 .outline-lesion:visible").count() == 3


def test_masks_and_marks_can_be_switched(show):
    page = show(phantom_analysis())
    for title, selector, at_first in (
        ("Breast", ".outline-breast", True),
        ("Fibroglandular tissue", ".layer-fgt", True),
        ("BPE map", ".layer-bpe", True),
        ("Chest wall", ".outline-chest", True),
        ("Otsu breast mask", ".outline-otsu", False),
        ("Marks", ".mark", True),
    ):
        assert page.locator(selector).first.is_visible() == at_first
        page.get_by_label(title, exact=True).click()
        assert page.locator(selector).first.is_visible() != at_first


def test_a_mark_leads_to_its_lesion(show):
    page = show(phantom_analysis())
    page.get_by_role("link", name="Lesion 2").nth(1).click()
    assert page.locator("#lesion-2").bounding_box()["y"] == pytest.approx(0, abs=2)


def test_the_button_copies_the_text(show):
    page = show(phantom_analysis())
    page.get_by_role("button", name="Copy").click()
    assert page.inner_text("#copy") == "Copied"
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("ControlOrMeta+V")
    assert page.input_value("textarea").strip() == report_text(measure_findings(phantom_analysis())).strip()


def test_hostile_text_stays_text(show):
    analysis = with_phases(phantom_analysis(), lambda _, phase: replace(phase, source=HOSTILE))
    motion = tuple(replace(one, method=HOSTILE) for one in analysis.motion)
    models = (ModelInfo(HOSTILE, HOSTILE, HOSTILE, HOSTILE),)
    page = show(replace(analysis, warnings=(HOSTILE,), contrast=Contrast(True, HOSTILE), motion=motion, models=models))
    assert (page.title(), page.locator("#forged").count()) == ("Breast MRI analysis", 0)
    for section, count in (("#warnings", 1), ("#report-text", 1), ("#phases", 1 + 4 + 3), ("#methods", 3)):
        assert page.inner_text(section).count(HOSTILE) == count


def test_missing_contrast_is_the_first_thing_said_and_nothing_reads_as_negative(show):
    page = show(EXAMS["no contrast"]())
    assert page.inner_text("main").startswith("Not diagnostic")
    assert "The heart stays dark." in page.get_by_role("alert").inner_text()
    assert not re.search("no lesion|minimal", page.inner_text("body"), re.IGNORECASE)


def test_print_keeps_the_pictures_and_drops_the_controls(show):
    page = show(phantom_analysis())
    page.emulate_media(media="print")
    assert page.locator("input:visible, button:visible, nav:visible").count() == 0
    assert page.locator("#lesion-1 .layer-resnet:visible, #lesion-1 .layer-yolo:visible").count() == 2
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 7


def test_a_speckled_mask_lists_every_lesion_and_pictures_the_first():
    analysis = phantom_analysis()
    lesions = np.zeros_like(analysis.masks.lesions)
    lesions[25, 30, 10:150:7] = np.arange(1, 21)
    html = html_of(with_masks(analysis, lesions=lesions))
    assert html.count('class="lesion"') == MAX_PICTURED_LESIONS
    assert "Lesion 20:" in html


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_any_edit_can_be_reported(seed):
    analysis = edited_at_random(seed)
    html = re.sub('"data:[^"]*"', "", html_of(analysis))
    assert html.count('class="lesion"') == len(np.unique(analysis.masks.lesions)) - 1
    assert not re.search(r"\b(None|nan|inf)\b", html)
