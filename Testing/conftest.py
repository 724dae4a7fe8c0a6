import os

import pytest

# As in the product: torch's threads must not spin while the tests' own child processes work.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test reads or makes the user's patient key, and an exam is prepared once for all tests that train on it."""
    os.environ["BREAST_DCE_KEY_FILE"] = str(tmp_path_factory.mktemp("key") / "patient-key")
    os.environ["BREAST_DCE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _fail_if_skipped(report):
    if report.skipped and "BREAST_DCE_DATA" in os.environ:
        report.outcome = "failed"
        report.longrepr = f"With BREAST_DCE_DATA set, no test may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
