from dataclasses import replace

from analyses import phantom_analysis
from breast_dce.core.result import Contrast
from breast_dce.measure.findings import measure_findings
from breast_dce.reports.text import report_text


def text_of(analysis):
    return report_text(measure_findings(analysis))


def test_the_text_states_composition_background_and_each_lesion():
    text = text_of(phantom_analysis())
    for phrase in (
        "both breasts: pre-contrast and 3 post-contrast phases",
        "Amount of fibroglandular tissue: heterogeneous (c) in both breasts (estimated).\n",
        "Background parenchymal enhancement: minimal in both breasts, symmetric (estimated).\n",
        "Share of the gland that enhances: right 0.",
        "% (category estimated), left ",
        "Lesion 1: right breast, 11 o'clock (upper outer), middle third, 5.0 cm from the nipple.",
        "Lesion 2: left breast, 5 o'clock (lower outer)",
        "Baum score 5 of 8 (rule-based, not a diagnosis)",
        "not a medical device",
    ):
        assert phrase in text


def test_sides_that_differ_are_named():
    text = text_of(phantom_analysis(posts=1, enhancing_share=0.6, asymmetry=0.9, background_enhancement=0.7))
    assert ": moderate in the right breast and minimal in the left breast, asymmetric (estimated).\n" in text


def test_a_caution_loses_its_advice_on_running_the_program():
    warnings = (
        "The times are unknown. Give them with --times.",
        "Two series match. See `breast-dce inspect`. Take care.",
    )
    text = text_of(replace(phantom_analysis(), warnings=warnings))
    assert "Caution: The times are unknown.\nCaution: Two series match. Take care.\n" in text


def test_near_a_cut_off_the_text_names_both_categories():
    assert "scattered (b) to heterogeneous (c)" in text_of(phantom_analysis(fgt_share=0.09, lesions=(), posts=0))


def test_a_close_call_on_shape_is_said_to_be_one():
    text = text_of(phantom_analysis(pixel_mm=2.5))
    assert text.count("(borderline)") == text.count("shape (borderline)") >= 1


def test_an_exam_without_marks_is_not_called_normal():
    assert "No lesion is marked. That does not exclude disease." in text_of(phantom_analysis(lesions=()))


def test_nothing_reads_as_negative_without_contrast():
    text = text_of(replace(phantom_analysis(lesions=()), contrast=Contrast(False, "Nothing enhances.")))
    assert "Lesions were not assessed" in text
    assert "enhancement: not assessed" in text
    assert not any(phrase in text for phrase in ("No lesion", "minimal", "symmetric"))


def test_a_warning_cannot_forge_a_line_or_reach_the_terminal():
    text = text_of(replace(phantom_analysis(), warnings=("file\nNo lesion\x1b[2J",)))
    assert "Caution: file No lesion [2J\n" in text
