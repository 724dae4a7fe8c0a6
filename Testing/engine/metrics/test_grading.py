import math
from itertools import product

import numpy as np
import pauc
import pytest
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from breast_dce.metrics.agreement import weighted_kappa
from breast_dce.metrics.grading import GradedCase, Verdict, confusion_of, grade_figures, grade_figures_with_intervals
from breast_dce.metrics.significance import bonferroni, delong, exact_interval, mcnemar


def random_cases(seed, count=60, categories=4):
    rng = np.random.default_rng(seed)
    truth = rng.integers(categories, size=count)
    odds = np.exp(rng.normal(size=(count, 4)).round(1) - np.abs(truth[:, None] - np.arange(4)))
    return [GradedCase(str(n), int(truth[n]), Verdict.of(odds[n] / odds[n].sum())) for n in range(count)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("seed", "categories"), [(0, 4), (1, 4), (2, 3)])
def test_the_figures_are_those_of_scikit_learn(seed, categories):
    cases = random_cases(seed, categories=categories)
    truth = np.array([case.truth for case in cases])
    given, scores, chances = map(np.array, zip(*(case.verdict for case in cases), strict=True))
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, given, average="macro")
    expected = {
        "accuracy": metrics.accuracy_score(truth, given),
        "weighted_kappa": metrics.cohen_kappa_score(truth, given, labels=range(4), weights="quadratic"),
        "one_vs_rest_accuracy": np.mean([metrics.accuracy_score(truth == n, given == n) for n in range(4)]),
        "macro_precision": precision,
        "macro_recall": recall,
        "macro_specificity": np.mean([metrics.recall_score(truth != n, given != n) for n in {*truth, *given}]),
        "macro_f1": f1,
        "one_vs_rest_roc_auc": np.mean([metrics.roc_auc_score(truth == n, chances[:, n]) for n in set(truth)]),
        "pooled_roc_auc": metrics.roc_auc_score(truth > 1, scores),
        "pooled_accuracy": metrics.accuracy_score(truth > 1, given > 1),
        "pooled_sensitivity": metrics.recall_score(truth > 1, given > 1),
        "pooled_specificity": metrics.recall_score(truth < 2, given < 2),
    }
    assert grade_figures(cases) == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(confusion_of(cases), metrics.confusion_matrix(truth, given, labels=range(4)))
    letters = ["abcd"[n] for n in truth], ["abcd"[n] for n in given]
    assert weighted_kappa(*letters, "abcd") == pytest.approx(expected["weighted_kappa"])


def test_what_the_cases_cannot_show_is_unknown():
    assert set(grade_figures([]).values()) == {None}
    figures = grade_figures([GradedCase("a", 1, Verdict(1, 0.2))])
    unknown = {name for name, value in figures.items() if value is None}
    assert unknown >= {"weighted_kappa", "pooled_roc_auc", "one_vs_rest_roc_auc", "pooled_sensitivity"}
    assert math.isnan(delong(np.arange(3), np.ones(3), np.array([0, 0, 1]), np.arange(3)))


@pytest.mark.parametrize(("hits", "cases"), [(0, 7), (7, 7), (3, 10), (177, 188)])
def test_exact_intervals_are_those_of_statsmodels(hits, cases):
    assert exact_interval(hits, cases) == pytest.approx(proportion_confint(hits, cases, method="beta"))


def test_more_cases_of_the_same_patients_do_not_narrow_an_interval_to_the_exact_one():
    cases = random_cases(0, 20)
    hits = int(confusion_of(cases).trace())
    once, often = (grade_figures_with_intervals(own)["intervals"]["accuracy"] for own in (cases, cases * 9))
    assert once == pytest.approx(exact_interval(hits, 20), abs=1e-4)
    assert np.ptp(often) > 2 * np.ptp(exact_interval(9 * hits, 180))


@pytest.mark.parametrize("seed", range(4))
def test_the_tests_are_those_of_pauc_and_statsmodels_and_count_a_patient_once(seed):
    rng = np.random.default_rng(seed)
    truth, patients = rng.random(50) < 0.4, np.arange(50)
    first, second = (truth + spread * rng.normal(size=50) for spread in (0.5, 1.2))
    first, second = first.round(1), second.round(1)
    curves = (pauc.ROC(truth.astype(int), scores, direction="<") for scores in (first, second))
    right = (first > 0.5) == truth, (second > 0.5) == truth
    exact = their_mcnemar(metrics.confusion_matrix(*right), exact=True).pvalue
    expected = pauc.compare(*curves, method="delong").p_value
    for copies in (1, 2):
        assert delong(*(np.tile(one, copies) for one in (first, second, truth, patients))) == pytest.approx(expected)
        assert mcnemar(*(np.tile(one, copies) for one in (*right, patients))) == pytest.approx(exact)
    assert delong(first, first, truth, patients) == mcnemar(right[0], right[0], patients) == 1


def test_mcnemar_by_patient_counts_every_way_that_the_patients_could_have_fallen():
    leads = np.array([2, -1, 3, 1, 2, 1])
    patients, wins = np.repeat(range(6), abs(leads)), np.repeat(leads > 0, abs(leads))
    expected = np.mean([abs(leads @ signs) >= leads.sum() for signs in product((1, -1), repeat=6)])
    assert mcnemar(wins, ~wins, patients) == pytest.approx(expected)


def test_bonferroni_is_that_of_statsmodels():
    p_values = np.array([0.01, 0.04, 0.6])
    assert bonferroni(np.append(p_values, np.nan))[:3] == pytest.approx(multipletests(p_values, method="bonferroni")[1])
