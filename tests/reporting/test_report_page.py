"""The report in a real browser, against predictions.csv."""

import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from stand_ins import registry, segmenting_study
from studies import read_rows

import sonoselect

LONG = "reader-" + "with-a-long-name-" * 4
A4_TEXT_PIXELS = 688


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    study = segmenting_study(30)
    study["classifiers"][LONG] = study["classifiers"]["reader"] | {"C": 0.3}
    return sonoselect.run(study, out=tmp_path_factory.mktemp("run"), registry=registry(), jobs=1)


def answers(run, method):
    rows = read_rows(run.folder / "predictions.csv", method=method)
    truth = np.array([row["label"] == "malignant" for row in rows])
    return (
        np.array([row["sample"] for row in rows]),
        truth,
        np.array([float(row["p_malignant"]) for row in rows]),
    )


def cells(table):
    rows = table.evaluate(
        "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.textContent))"
    )
    return {row[0]: row[1:] for row in rows}


def curve(page, method):
    return page.locator("#cv-roc-curves path", has=page.locator(f'title:text-is("{method}")'))


def tick_box(page, method):
    return page.locator("#cv-roc-curves").get_by_label(method, exact=True)


def test_without_scripts_it_shows_what_the_predictions_say(run, page):
    page = page.context.browser.new_page(java_script_enabled=False)
    page.goto((run.folder / "report.html").as_uri())
    board, errors = (
        cells(page.locator(".leaderboard")),
        cells(page.locator("#cv-errors table").first),
    )
    for method in ("automatic", "network", "asking"):
        names, truth, p = answers(run, method)
        auc, missed, alarms = roc_auc_score(truth, p), truth & (p < 0.5), ~truth & (p >= 0.5)
        assert board[method][0].startswith(f"{auc:.3f} (")
        assert errors[method][:2] == [f"{missed.sum()} of 24", f"{alarms.sum()} of 36"]
        x, y = np.array(
            re.findall(r"([\d.]+) ([\d.]+)", curve(page, method).get_attribute("d")), float
        ).T
        assert np.trapezoid((y[0] - y) / np.ptp(y), x / np.ptp(x)) == pytest.approx(auc, abs=0.002)
        part = page.locator("#cv-errors details", has=page.locator(f'summary:text-is("{method}")'))
        if part.get_attribute("open") is None:
            part.locator("summary").click()
        gallery = part.locator(".gallery").first
        worst = names[missed][np.argsort(p[missed], kind="stable")][:10]
        assert gallery.locator(".card b").all_inner_texts() == [f"{n}: malignant" for n in worst]
        cut = f"showing 10 of {missed.sum()}" if missed.sum() > 10 else missed.sum()
        assert (
            gallery.locator("h4").inner_text().startswith(f"Missed cancers ({method}): {cut} scan")
        )
    best = next(iter(board))
    _, truth, p = answers(run, best)
    on_a = np.arange(60) // 2 % 2 == 0
    by_scanner = cells(page.locator("#cv-subgroups details table").first)
    assert by_scanner["A"][3] == f"{np.sum(truth & on_a & (p >= 0.5))} of {np.sum(truth & on_a)}"
    assert curve(page, "network").is_visible()
    tick_box(page, "network").uncheck()
    assert not curve(page, "network").is_visible()
    assert curve(page, "asking").is_visible()

    dice = np.concatenate([fold.segmenters["dark"].dice for fold in run.record.folds])
    assert cells(page.locator("#cv-segmentation table").first)["dark"][0].startswith(
        f"{dice.mean():.3f}"
    )
    assert f"Dice {dice.min():.2f}" in page.locator("#cv-segmentation .card").first.inner_text()
    assert "where network looks" in page.inner_text("#cv-activation-maps .gallery")
    assert page.locator("#cv-training-curves details").first.locator("[data-series]").count() == 4


def test_the_reader_sorts_jumps_picks_and_prints(run, page):
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda sent: sent.url.startswith("http") and complaints.append(sent.url))
    page.goto((run.folder / "report.html").as_uri())
    board = page.locator(".leaderboard")
    for descending in (True, False):
        board.get_by_role("button", name="Sensitivity").click()
        shown = [float(row[3].split()[0]) for row in cells(board).values()]
        assert shown == sorted(shown, reverse=descending)
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.get_by_role("link", name="ROC curves").click()
    assert 0 < page.locator("#cv-roc-curves h3").bounding_box()["y"] < 300
    page.locator("#cv-roc-curves").get_by_role("button", name="None").click()
    tick_box(page, LONG).check()
    assert page.locator("#cv-roc-curves [data-series]:visible").all_text_contents() == [LONG]
    assert not complaints

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    clipped = """() => [...document.querySelectorAll('table, .card, .chart > svg text, label')]
        .filter(each => {
            const own = each.getBoundingClientRect();
            const room = (each.ownerSVGElement ?? document.body).getBoundingClientRect();
            return own.width && (own.left < room.left - 1 || own.right > room.right + 1);
        }).map(each => each.textContent)"""
    for media, width in (("screen", 1280), ("print", A4_TEXT_PIXELS)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(clipped) == []
