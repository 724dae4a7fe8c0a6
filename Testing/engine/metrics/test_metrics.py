import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from breast_dce.metrics.calibration import fit_temperature, reliability
from breast_dce.metrics.classification import Case, classification_figures
from breast_dce.metrics.detection import Candidates, detection_figures
from breast_dce.metrics.groups import size_groups
from breast_dce.metrics.intervals import with_intervals
from breast_dce.metrics.pixels import count_pixels, pixel_figures
from breast_dce.metrics.ranking import CPM_FALSE_RATES, rank


def drawn(digits, count=200):
    """With one digit most scores are tied, and lie on the edges of bins."""
    rng = np.random.default_rng(digits)
    truth = rng.random(count) < 0.4
    return (1 / (1 + np.exp(-rng.normal(2 * truth - 1, 1.2)))).round(digits), truth


@pytest.mark.parametrize("digits", [1, 6])
def test_the_curves_are_scikit_learns(digits):
    scores, truth = drawn(digits)
    ranking = rank(scores, truth)
    ours = (ranking.false_positive_rate, ranking.sensitivity, ranking.thresholds)
    np.testing.assert_allclose(ours, theirs.roc_curve(truth, scores, drop_intermediate=False))
    np.testing.assert_allclose(ranking.precision[::-1], theirs.precision_recall_curve(truth, scores)[0])
    bins = reliability(scores, truth)
    np.testing.assert_allclose((bins.observed, bins.predicted), calibration_curve(truth, scores, n_bins=5))


@pytest.mark.parametrize("digits", [1, 6])
def test_a_classifiers_figures_are_scikit_learns_or_follow_from_their_definition(digits):
    scores, truth = drawn(digits)
    sizes = np.random.default_rng(0).integers(5, 30, len(truth)) + 5 * truth
    observed, predicted = calibration_curve(truth, scores, n_bins=5)
    counts = np.histogram(scores, np.linspace(0, 1, 6) + np.array([0, 1, 1, 1, 1, 0]) * 1e-9)[0]
    assert classification_figures(list(map(Case, scores, truth, sizes))) == pytest.approx(
        {
            "roc_auc": theirs.roc_auc_score(truth, scores),
            "roc_auc_of_size_alone": theirs.roc_auc_score(truth, sizes),
            "average_precision": theirs.average_precision_score(truth, scores),
            "sensitivity": theirs.recall_score(truth, scores >= 0.5),
            "specificity": theirs.recall_score(~truth, scores < 0.5),
            "benign_spared_at_full_sensitivity": np.mean(scores[~truth] < scores[truth].min()),
            "cancers_found_at_full_precision": np.mean(scores[truth] > scores[~truth].max()),
            "brier_score": theirs.brier_score_loss(truth, scores),
            "expected_calibration_error": counts @ np.abs(observed - predicted) / len(truth),
        }
    )


def test_the_operating_points_come_with_their_thresholds():
    ranking = rank([0.9, 0.8, 0.7, 0.4, 0.4, 0.1], [1, 1, 0, 1, 0, 0])
    assert (*ranking.full_sensitivity(), *ranking.full_precision()) == pytest.approx((0.4, 1 / 3, 0.8, 2 / 3))
    threshold, found = rank([0.9, 0.9], [1, 0]).full_precision()
    assert math.isnan(threshold) and found == 0


@pytest.mark.parametrize("digits", [1, 6])
def test_a_detectors_figures_are_those_of_trying_every_threshold(digits):
    rng = np.random.default_rng(0)
    found = rng.beta(3, 1, (12, 4)).round(digits) * (rng.random((12, 4)) < 0.9)
    false = rng.beta(1, 3, (12, 30)).round(digits).clip(0.01)
    hits = found[found > 0]
    scores, truth = np.append(hits, false), np.arange(hits.size + false.size) < hits.size

    def cpm(scans):
        curve = [(np.sum(false >= limit) / scans, np.mean(found >= limit)) for limit in (*scores, 2)]
        return np.mean([max(share for rate, share in curve if rate <= 2.0**power) for power in range(-3, 4)])

    assert detection_figures(
        [Candidates(*patient, 5) for patient in zip(found, false, strict=True)], 0.5
    ) == pytest.approx(
        {
            "average_precision": theirs.average_precision_score(truth, scores) * hits.size / found.size,
            "roc_auc": theirs.roc_auc_score(np.arange(408) < 48, np.append(found, false)),
            "cpm": cpm(12),
            "cpm_per_slice": cpm(60),
            "sensitivity": np.mean(found >= 0.5),
            "false_candidates_per_slice": np.sum(false >= 0.5) / 60,
        }
    )


def test_a_detector_without_candidates_scores_zero():
    nothing = Candidates.of_slice(np.empty((0, 2)), np.empty(0), np.array([0, 0, 9, 9]))
    figures = detection_figures([nothing], 0.5)
    assert math.isnan(figures.pop("roc_auc")) and set(figures.values()) == {0}


def test_each_lesion_on_a_slice_is_found_by_itself():
    points, boxes = (
        np.array([[5, 5], [6, 6], [25, 5], [15, 5]]),
        np.array([[0, 0, 9, 9], [20, 0, 29, 9], [0, 20, 9, 29]]),
    )
    candidates = Candidates.of_slice(points, np.array([0.9, 0.8, 0.3, 0.5]), boxes)
    assert (candidates.found.tolist(), candidates.false.tolist()) == ([0.9, 0.3, 0], [0.5])


def test_the_froc_curve_is_monais():
    from monai.metrics import compute_froc_curve_data, compute_froc_score

    rng = np.random.default_rng(0)
    found, false = rng.beta(3, 1, 60) * (rng.random(60) < 0.9), rng.beta(1, 2, 400)
    ranking = Candidates(found, false, 1).ranking()
    rates, shares = compute_froc_curve_data(false, found, len(found), 40)
    ours = {(count / 40, share) for count, share in zip(ranking.false, ranking.sensitivity, strict=True)}
    assert ours == {*zip(rates, shares, strict=True)}
    # Where a rate is met exactly, MONAI takes one end of the curve's step, and we take its top.
    assert ranking.cpm(40) == pytest.approx(compute_froc_score(rates, shares, CPM_FALSE_RATES), abs=0.02)


@pytest.mark.parametrize("digits", [1, 3, 6])
def test_the_figures_per_pixel_are_scikit_learns(digits):
    heat, lesion = drawn(digits, 4000)
    counts = [count_pixels(*part) for part in zip(heat.reshape(4, 25, 40), lesion.reshape(4, 25, 40), strict=True)]
    expected = [theirs.average_precision_score(lesion, heat), theirs.roc_auc_score(lesion, heat)]
    assert list(pixel_figures(counts).values()) == pytest.approx(expected, abs=1e-3 if digits > 3 else 1e-9)


def test_the_temperature_is_that_of_a_logistic_regression_and_stays_finite_on_a_perfect_fold():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 5, 400)
    truth = rng.random(400) < 1 / (1 + np.exp(-logits / 2.5))
    slope = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8).fit(logits[:, None], truth).coef_.item()
    assert fit_temperature(logits, truth) == pytest.approx(1 / slope, rel=1e-3)
    assert fit_temperature(np.array([-1.0, 1.0]), np.array([False, True])) == pytest.approx(0.25, rel=1e-3)


def test_intervals_are_scipys_over_patients_however_many_slices_each_has():
    values = np.random.default_rng(0).uniform(0.01, 1, 40)
    expected = stats.bootstrap([values >= 0.5], np.mean, method="percentile", random_state=0).confidence_interval
    for slices in (1, 20):
        patients = [Candidates(np.full(slices, value), np.empty(0), slices) for value in values]
        interval = with_intervals(lambda some: detection_figures(some, 0.5), patients)["intervals"]["sensitivity"]
        assert interval == pytest.approx(list(expected), abs=0.026)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("malignant", "count"), [(True, 6), (False, 6), (True, 0)])
def test_what_one_class_or_none_cannot_show_is_unknown(malignant, count):
    figures = with_intervals(classification_figures, [Case(0.1 * index, malignant, 9) for index in range(count)])
    for name in (
        "roc_auc",
        "average_precision",
        "benign_spared_at_full_sensitivity",
        "cancers_found_at_full_precision",
    ):
        assert figures[name] is figures["intervals"][name] is None


def test_a_few_patients_get_no_interval():
    figures = with_intervals(classification_figures, [Case(0.9, True, 9), Case(0.1, False, 9)])
    assert (figures["roc_auc"], figures["intervals"]["roc_auc"]) == (1, None)


def test_a_size_on_a_limit_belongs_to_the_smaller_group():
    groups = size_groups([60, 10, 20, 10.5], float, "mm")
    assert groups == [("up to 10 mm", [10]), ("10 to 20 mm", [20, 10.5]), ("over 50 mm", [60])]
