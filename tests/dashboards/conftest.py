from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest

from handspan.dashboards.report import as_html
from tests.browser import chromium, visit


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def opened(cli, browser):
    def open_report(charts=True, **options):
        """plotly takes the browser four times as long as the rest of the page."""
        without_charts = mock.patch.object(as_html, "figures_of", return_value={})
        with nullcontext() if charts else without_charts:
            assert cli("report").code == 0
        return visit(browser, Path("handspan-report.html"), **options)

    return open_report
