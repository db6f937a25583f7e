"""The pages of `predict --explain`, in a real browser, against the CSV file of the same call."""

import base64
import html
import io
import itertools
import math
import re
from dataclasses import replace
from pathlib import Path

import explained
import numpy as np
import pytest
from explained import ECHO, IMAGES, MASKS, SHAPE, experiment, explain, new_scans, train
from PIL import Image
from studies import ROOT, read_rows, write_rows, write_scans

import sonoselect
from sonoselect.pipeline.calibration import Calibration
from sonoselect.reporting.explanations.reasons import Explainer

JARGON = re.compile(r"log-odds|logit|firmness|Shapley|\w_\w|\bnan\b|None")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model whose selector chooses, and the run that its pages quote."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("explained"))
        run = sonoselect.run(experiment(), jobs=1)
        train("model", run=run.folder)
        return sonoselect.load("model.zip"), run.summary


def words(file):
    """The text of a page, without a browser."""
    body = Path(file).read_text("utf-8").partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def pictures(file):
    found = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', Path(file).read_text("utf-8"))
    return [np.array(Image.open(io.BytesIO(base64.b64decode(each))), int) for each in found]


def coloured(picture):
    """The rows and columns of what is drawn on a grey scan, in the pixels of the scan."""
    return np.argwhere(np.ptp(picture, axis=2) > 100) * len(IMAGES[0]) / len(picture)


def share(text):
    return float(re.search(r"([\d.]+)%", text)[1]) / 100


def number(text):
    return float(text.split()[-1].replace(",", ""))


def near(cell):
    return pytest.approx(float(cell), abs=1.001e-3)


def check_page(page, file, rows, method, classes=("benign", "malignant")):
    """What holds for every page: its figures are the CSV file's, and it fits the screen and A4."""
    page.goto(file.as_uri())
    by_method = {row["method"]: row for row in rows}
    own, shown = by_method[method], classes if len(classes) > 2 else classes[-1:]
    assert page.inner_text("#predicted") == (own["predicted"] or "No answer.")
    if own["predicted"]:
        assert share(page.inner_text("#probability")) == near(own[f"p_{classes[-1]}"])
        at_high = page.inner_text("#sensitive b") == classes[-1]
        assert at_high == (own["above_threshold"] == "1")
        is_flagged = "above the high-sensitivity threshold" in page.inner_text(".headline")
        assert is_flagged == (at_high and own["predicted"] != classes[-1])
    table = page.eval_on_selector_all(
        ".methods tbody tr",
        "rows => rows.map(row => [row.dataset.method, ...[...row.cells].map(c => c.textContent)])",
    )
    assert sorted(name for name, *_ in table) == sorted(by_method)
    for name, _, predicted, *cells in table:
        assert predicted == (by_method[name]["predicted"] or "no answer")
        for label, cell in zip(shown if by_method[name]["predicted"] else (), cells, strict=False):
            assert share(cell) == near(by_method[name][f"p_{label}"])
    assert page.locator("#far").count() == int(own["far_from_training"])
    assert not JARGON.search(page.inner_text("body"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def printed_pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True)))


def test_a_choice_its_reasons_the_model_and_the_index(trained, page):
    model, summary = trained
    folder, rows = explain("why", model, new_scans(4))
    own = {row["sample"]: row for row in rows if row["method"] == "surest"}
    assert any(r["predicted"] == "benign" and r["above_threshold"] == "1" for r in own.values())
    page.set_viewport_size({"width": 1280, "height": 800})
    disputes = set()
    for name, row in own.items():
        of_scan = [each for each in rows if each["sample"] == name]
        check_page(page, folder / f"{name}.html", of_scan, "surest")
        assert page.inner_text("#chosen") == f"“{row['chosen']}”"
        disputes.add(is_disputed := len({each["predicted"] for each in of_scan}) > 1)
        assert ("disagree" in page.inner_text("#agreement")) == is_disputed

        lines = page.locator(".effects tbody tr").all_inner_texts()
        start, *steps = (line.split("\t") for line in lines)
        for (*_, before), (*_, factor, after) in itertools.pairwise([start, *steps]):
            if 0.05 < (known := share(before)) < 0.95:  # Elsewhere the odds are lost in rounding.
                odds = known / (1 - known) * number(factor)
                assert odds / (1 + odds) == pytest.approx(share(after), abs=0.005)
        assert share(steps[-1][-1]) == near(row["p_malignant"])
        for reason, step in zip(page.locator("#reasons li").all_inner_texts(), steps, strict=False):
            assert reason.startswith(re.sub(r" and \d+ similar$", "", step[0]))
            assert ("to malignant." in reason) == (number(step[2]) > 1)
    assert disputes == {True, False}
    assert printed_pages(page) == 1

    assert share(page.inner_text("#sensitive")) == near(model.fitted("surest").threshold)
    assert "synthetic: 24 benign, 16 malignant scans of 20 patients" in page.inner_text("#model")
    assert page.inner_text("[data-metric=auc]") == summary.metric("surest").text(2)
    for key in ("sensitivity", "specificity", "fixed_sensitivity", "fixed_specificity"):
        expected = summary.metric("surest", key).value
        assert share(page.inner_text(f"[data-metric={key}]")) == pytest.approx(expected, abs=0.0051)

    page.click("text=All scans")
    table = [line.split("\t") for line in page.locator("#scans tbody tr").all_inner_texts()]
    ranked = sorted(own, key=lambda name: -float(own[name]["p_malignant"]))
    assert [name for name, *_ in table] == ranked
    for name, predicted, probability, side, _, chosen, _ in table:
        row = own[name]
        assert (predicted, chosen) == (row["predicted"], row["chosen"])
        assert share(probability) == near(row["p_malignant"])
        assert (side == "above") == (row["above_threshold"] == "1")
    for heading, order in (("Scan", sorted(own)), ("Prob", ranked), ("Prob", ranked[::-1])):
        page.click(f"#scans th button:has-text('{heading}')")
        assert page.locator("#scans a").all_inner_texts() == order
    page.click("#scans a")
    assert page.inner_text("h1") == ranked[-1]


def test_other_kinds_of_page_in_a_browser(page):
    page.set_viewport_size({"width": 1280, "height": 800})

    def show(folder, rows, method, stem, classes=("benign", "malignant"), **wanted):
        rows = [row for row in rows if (wanted or {"sample": stem}).items() <= row.items()]
        check_page(page, folder / f"{stem}.html", rows, method, classes)
        assert printed_pages(page) == 1
        return page.inner_text("body")

    # A blend of three classes in the user's words.
    folder, rows = explain("graded", explained.three_classes(), explained.unlabelled_scans())
    text = show(folder, rows, "mean", "s1p0000a", explained.GRADES)
    assert "is a blend" in text
    assert page.locator(".effects").count() == 2
    assert f"P({rows[-6]['predicted']})" in page.inner_text(".effects thead")
    for said in (text, words(folder / "index.html"), sonoselect.load("graded.zip").card):
        assert not re.search("malignan|benign|cancer", said, re.IGNORECASE)

    # The first scan has a reader's mask, which the selector wants, and the second has none.
    folder, rows = explain("cascade", explained.cascade(), explained.with_and_without_a_mask())
    text = show(folder, rows, "asking", "s1p0000a")
    assert "Green: the reader's mask" in text
    assert "asks for" not in text
    (drawn,) = map(coloured, pictures(folder / "s1p0000a.html"))
    assert drawn.min(axis=0) == pytest.approx(np.argwhere(MASKS[0]).min(axis=0), abs=2)
    text = show(folder, rows, "asking", "s1p0000b")
    assert "drawn by the segmenter “corner”, with a confidence of 0.42" in text
    assert "asks for a reader's mask" in page.inner_text("#wanted")
    assert "No answer from “costly”, which needs a reader's mask" in text
    (drawn,) = map(coloured, pictures(folder / "s1p0000b.html"))
    assert drawn.mean(axis=0) == pytest.approx([22, 22], abs=2)
    assert words(folder / "index.html").count("asks for a reader's mask") == 1

    lone = train("lone", classifiers={"shape": SHAPE | {"masks": "reader"}}, selectors={})
    folder, rows = explain("lone", lone, "two/scans.csv")
    assert "Main reasons" not in show(folder, rows, "shape", "s1p0000b")
    assert "1 with no answer" in words(folder / "index.html")

    network = train("cine", classifiers={"brightness": {}}, selectors={})
    folder, rows = explain("cine", network, explained.cine_loop())
    assert "No mask was used" in show(folder, rows, "brightness", "loop frame 2", frame="2")
    *frames, whole = rows
    predicted, probability, above = page.locator("#loop b").all_inner_texts()
    assert (predicted, share(probability)) == (whole["predicted"], near(whole["p_malignant"]))
    assert int(above) == sum(row["above_threshold"] == "1" for row in frames)
    assert coloured(pictures(folder / "loop frame 2.html")[1]).mean(axis=0).max() < 40
    page.goto((folder / "index.html").as_uri())
    page.click("#loops a")
    highest = max(frames, key=lambda row: float(row["p_malignant"]))
    assert page.inner_text("h1") == f"loop frame {highest['frame']}"


def test_a_crowded_page_prints_on_one_sheet(trained, page):
    names = [f"a-classifier-with-a-very-long-name-{number}" for number in range(10)]
    classifiers = {name: ECHO | {"C": 100} for name in names} | {names[0]: SHAPE | {"C": 100}}
    model = train("m", classifiers=classifiers, selectors={"mean": {}})
    origin = trained[0].facts.origin
    both = dict.fromkeys(("cv", "test"), origin.performance["cv"])
    crowded = {"performance": both, "has_shortcut": True, "sources": origin.sources * 6}
    facts = model.facts.model_copy(update={"origin": origin.model_copy(update=crowded)})
    stripes, stem = np.tile(np.uint8([0, 255]), (160, 80)), "a-long-name-" * 10 + "end"
    Image.fromarray(stripes).save(f"{stem}.png")
    Image.fromarray(MASKS[0]).save("mask.png")
    model = replace(model, facts=facts)
    sonoselect.predict(model, f"{stem}.png", masks="mask.png", out="why.csv", explain="why")
    check_page(page, Path(f"why/{stem}.html").absolute(), read_rows("why.csv"), "mean")
    assert page.locator(".warning").count() == 2
    assert printed_pages(page) == 1


def test_only_a_believed_classifiers_map_is_shown():
    model = train("m", classifiers={"shape": SHAPE, "brightness": {}}, selectors={"constant": {}})
    folder, _ = explain("why", model, new_scans())
    (picture,) = pictures(folder / "s1p0000a.html")
    assert np.ptp(picture[:100, :100], axis=2).max() < 10


def test_a_segmenters_guess_from_a_box_is_called_that():
    classifiers = {"echo": ECHO | {"masks": "available"}}
    model = train(
        "m", segmenters={"corner": {"found": False}}, classifiers=classifiers, selectors={}
    )
    Image.fromarray(IMAGES[0]).save("scan.png")
    Image.fromarray(np.pad(np.ones((60, 60), bool), 50)).save("box.png")
    sonoselect.predict(model, "scan.png", masks="box.png", explain="why", jobs=1)
    assert "from the reader's box" in words("why/scan.html")
    assert "The segmenter found no lesion" in words("why/scan.html")
    assert "no lesion found" in words("why/index.html")


def test_a_calibrated_model_explains_its_calibrated_answer(trained):
    model, _ = trained
    shift = Calibration(slope=0.5, intercepts=[0, 1])
    methods = {name: replace(m, calibration=shift) for name, m in model.pipeline.methods.items()}
    model = replace(model, pipeline=replace(model.pipeline, methods=methods))
    answers = model.predict(IMAGES, MASKS)
    benign, malignant = answers.outputs["shape"].probabilities[0]
    found = Explainer(answers, model.fitted("shape")).explain(0, 1)
    assert found.logit == pytest.approx(math.log(malignant / benign))
    folder, _ = explain("why", model, new_scans())
    text = words(folder / "s1p0000a.html")
    assert not re.search(r"specificity \d", text)
    assert "refitted" in text


def test_overwriting_removes_our_pages_and_keeps_the_users_files(trained):
    model, _ = trained
    first, second, *_ = read_rows(new_scans(2))
    for row, name in ((first, "Index.png"), (second, "<i>#%41.png")):
        Path("new", row["image"]).rename(Path("new", name))
        row["image"] = name
    manifest = write_rows("new/odd.csv", [first, second, second | {"image": "absent.png"}])
    sonoselect.predict(model, manifest, explain="why", jobs=1)
    assert {file.name for file in Path("why").iterdir()} == {
        "index.html",
        "Index_.html",
        "_i_#%41.html",
    }
    assert 'href="_i_%23%2541.html">&lt;i&gt;#%41<' in Path("why/index.html").read_text("utf-8")
    assert "absent.png" in words("why/index.html").partition("Scans that have no page")[2]

    earlier = "<h2>Every method's answer</h2>\n<footer>Made by sonoselect, which is</footer>"
    Path("why/of-0.1.0.html").write_text(earlier)
    Path("why/folder.html").mkdir()
    mine = {"index.html": "my list", "s2p0000a.html": "<h2>Every method's answer</h2>"}
    for name, text in mine.items():
        Path("why", name).write_text(text)
    sonoselect.predict(model, write_scans("b", 2, seed=2), explain="why", overwrite=True, jobs=1)
    ours = {"index_.html", "s2p0000a_.html", "s2p0000b.html", "s2p0001a.html", "s2p0001b.html"}
    assert {file.name for file in Path("why").iterdir()} == {*ours, *mine, "folder.html"}
    assert {name: Path("why", name).read_text() for name in mine} == mine
    assert 'href="index_.html"' in Path("why/s2p0000b.html").read_text("utf-8")


def test_no_accuracy_is_claimed_that_was_not_measured(trained):
    stored = ROOT / "tests" / "stored" / "1"
    masks = [stored / "phantom_mask.png"]
    sonoselect.predict(stored / "model.zip", stored / "phantom.png", masks=masks, explain="old")
    assert words("old/phantom.html").count("Unknown to this page") == 2

    folder, _ = explain("why", train("m", classifiers={"echo": ECHO}, selectors={}), new_scans())
    assert "Not measured" in words(folder / "s1p0000a.html")
    assert "s0p00" not in trained[0].facts.model_dump_json()
