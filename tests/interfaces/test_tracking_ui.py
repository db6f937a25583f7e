"""MLflow's real UI in a real browser, with its figures checked against `predictions.csv`."""

import re
from contextlib import chdir
from types import SimpleNamespace

import pytest
from sklearn.metrics import roc_auc_score
from studies import COMMAND, background, experiment, free_port, read_rows

import sonoselect

SOURCE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """One UI for all tests, on two runs that differ in one option of a classifier."""
    data = [{"loader": "synthetic", "patients": 40, "source": SOURCE}]
    selectors = {"mean": {}, "surest": {"use": "most-confident"}}
    study, port = experiment(data=data, selectors=selectors, tracking={}), free_port()
    with chdir(folder := tmp_path_factory.mktemp("ui")):
        first = sonoselect.run(study, out=folder / "first")
        second = sonoselect.run(study, out=folder / "second", settings={"classifiers.texture.C": 9})
        with background([*COMMAND, "ui", "--port", port], port):
            yield SimpleNamespace(home=f"http://127.0.0.1:{port}/", first=first, second=second)


@pytest.fixture
def ranking(page, ui):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(ui.home)
    link(page, "mean (2)").wait_for()
    return page


pytestmark = pytest.mark.xdist_group("mlflow-ui")


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def auc(run, method, **rows):
    rows = read_rows(run.folder / "predictions.csv", method=method, **rows)
    labels = [row["label"] == "malignant" for row in rows]
    return roc_auc_score(labels, [float(row["p_malignant"]) for row in rows])


def number(text):
    return float(re.search(r"[-+]?\d+(\.\d+)?", text)[0])


def test_the_ui_opens_on_a_ranking_and_links_to_charts(ranking, ui):
    page = ranking
    cells = page.eval_on_selector_all(
        ".ag-row .ag-cell",
        """all => all.map(cell => [
            +cell.parentElement.getAttribute("row-index"), cell.getAttribute("col-id"),
            cell.innerText, cell.getBoundingClientRect().right])""",
    )
    rows = {}
    for index, column, text, right in sorted(cells):
        if right < 1280:  # In view without scrolling.
            visible = re.sub(r"^#\w{6}\s", "", text)  # A name comes after its hidden colour.
            rows.setdefault(index, {})[column.partition("`")[2].strip("`")] = visible.strip()
    expected = {
        name + suffix: (run, name)
        for run, suffix in ((ui.first, ""), (ui.second, " (2)"))
        for name in ("texture", "shape", "mean", "surest")
    }
    assert {row["Run Name"] for row in rows.values()} == set(expected)
    shown = [number(row["auc"]) for row in rows.values()]
    assert shown == sorted(shown, reverse=True)
    (difference,) = (column for column in rows[0] if column.startswith("AUC minus "))
    reference = difference.removeprefix("AUC minus ")
    for row in rows.values():
        run, name = expected[row["Run Name"]]
        assert number(row["auc"]) == pytest.approx(auc(run, name), abs=1e-3)
        assert number(row["auc_low"]) < auc(run, name) < number(row["auc_high"])
        if name != reference:
            gap = auc(run, name) - auc(run, reference)
            assert number(row[difference]) == pytest.approx(gap, abs=1e-3)
    assert "classifiers.texture.C: 0.3 → 9.0" in [row["changed"] for row in rows.values()]
    assert SOURCE in page.inner_text(".ag-center-cols-container")

    page.goto(ui.home + link(page, "Charts").get_attribute("href"))
    page.reload()
    page.locator(".bartext").nth(len(expected) - 1).wait_for()
    bars = page.locator(".js-plotly-plot").first.locator(".bartext").all_text_contents()
    assert sorted(map(number, bars)) == pytest.approx(sorted(shown), abs=6e-3)


def test_comparing_two_runs_of_a_selector_shows_what_changed(ranking):
    page = ranking
    for name in ("mean", "mean (2)"):
        page.locator(".ag-row", has=link(page, name)).first.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    changed = page.locator("tr", has=page.get_by_text("classifiers.texture.C", exact=True)).first
    assert changed.inner_text().split()[1:] in (["0.3", "9.0"], ["9.0", "0.3"])


def test_a_methods_page_gives_paired_differences_its_report_and_its_folds(ranking, ui):
    page = ranking
    link(page, "mean (2)").click()
    against = page.locator("tr", has=page.get_by_role("cell", name="surest", exact=True)).first
    gap = auc(ui.second, "mean") - auc(ui.second, "surest")
    assert number(against.text_content()) == pytest.approx(gap, abs=1e-3)
    text = page.text_content("body")
    assert "classifiers.texture.C: 0.3 → 9.0" in text
    assert f"on {SOURCE}: AUC {auc(ui.second, 'mean'):.3f}" in text
    report = link(page, "Report").get_attribute("href")

    link(page, "mean (2), fold 2").click()
    page.get_by_text("inner_auc", exact=True).first.wait_for()
    row = page.get_by_role("row").filter(has=page.get_by_text("auc", exact=True)).first
    assert number(row.inner_text()) == pytest.approx(auc(ui.second, "mean", fold="2"), abs=1e-3)

    page.goto(ui.home + report)
    leaderboard = page.frame_locator("iframe").first.locator(".leaderboard").first
    assert f"{auc(ui.second, 'mean'):.3f}" in leaderboard.inner_text()
