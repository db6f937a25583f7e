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
from explained import ECHO, SHAPE, experiment, explain, new_scans, registry, train
from PIL import Image
from studies import ROOT, read_rows, synthetic, write_rows, write_scans

import sonoselect
from sonoselect.pipeline.calibration import Calibration
from sonoselect.reporting.explanations.reasons import Explainer
from sonoselect.reporting.explanations.shapley import shapley

NEW = synthetic(3, seed=1)
IMAGES, MASKS = [each.image for each in NEW], [each.masks[0] for each in NEW]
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


def test_a_linear_models_contributions_are_its_terms(trained):
    model, _ = trained
    member = model.fitted("shape")
    found = Explainer(model.predict(IMAGES, MASKS), member).explain(0, 1)
    shape = sonoselect.Transformer("shape").fit(zip(IMAGES, MASKS, strict=True))
    values = shape.transform([(IMAGES[0], MASKS[0])])[0]
    centred = values - model.facts.distributions["shape"].median
    terms = centred / member.model["scale"] * member.model["weights"][0]
    assert found.baseline + terms.sum() == pytest.approx(found.logit)
    assert sum(reason.contribution for reason in found.reasons) == pytest.approx(terms.sum())
    single = [reason for reason in found.reasons if reason.columns == 1]
    assert single
    training = synthetic(20)
    known = shape.transform([(each.image, each.masks[0]) for each in training])
    for reason in single:
        measured = reason.measurement
        column = list(shape.get_feature_names_out()).index(measured.column)
        assert reason.contribution == pytest.approx(terms[column])
        passed = (known[:, column] < values[column]) == (measured.level == "high")
        for label, stated in zip(("benign", "malignant"), measured.shares, strict=True):
            counted = passed[[each.label == label for each in training]].mean()
            assert stated == pytest.approx(counted, abs=0.08)


@pytest.mark.parametrize("seed", range(5))
def test_contributions_are_the_shapley_values_over_all_orderings(seed):
    """An ordering and its reverse are enough where features interact only in pairs."""
    rng = np.random.default_rng(seed)
    pairs, (values, median) = rng.normal(size=(4, 4)) / 3, rng.normal(size=(2, 4))

    def predict(rows):
        odds = np.exp(np.einsum("ni,ij,nj->n", rows, pairs, rows))
        return np.column_stack([odds, np.full((len(rows), 2), 0.5)]) / (odds[:, None] + 1)

    expected = np.zeros(4)
    for order in itertools.permutations(range(4)):
        point = median.copy()
        for column in order:
            before = point @ pairs @ point
            point[column] = values[column]
            expected[column] += (point @ pairs @ point - before) / math.factorial(4)
    assert shapley(predict, values, median, 0).contributions == pytest.approx(expected)


def test_a_probability_of_zero_gives_a_modest_contribution():
    found = shapley(lambda rows: np.eye(2)[1 * (rows[:, 0] > 0)], np.ones(2), np.zeros(2), 1)
    assert found.contributions == pytest.approx([2 * math.log(1000), 0])


def test_reasons_pass_through_encoders_and_feature_steps():
    class Planted(sonoselect.Extractor):
        name = "planted"

        def extract(self, scan):
            inside = scan.image[scan.lesion].astype(float)
            return {"top": inside[:99].std(), "bottom": inside[-99:].std(), "raw": inside.max()}

        def describe(self, column):
            return {"top": "grain, at the top", "bottom": "grain (bottom)", "raw": None}[column]

    @sonoselect.extractor
    def numbered(scan):
        return np.percentile(scan.image[scan.lesion], [10, 50, 90])

    def with_history(row):
        has_history = row["label"] == "malignant" or row["patient"].endswith("0")
        return row | {"Family history": "Mother" if has_history else "no"}

    classifier = {
        "use": "calibrated-logistic",
        "features": ["columns", "planted", "numbered"],
        "feature_steps": [{"use": "renaming"}],
    }
    model = train(
        "m",
        registry(Planted, numbered),
        data=[{"path": str(write_scans("clinic", 20, change=with_history))}],
        features={"columns": {"variables": ["Family history"]}},
        classifiers={"all": classifier},
        selectors={},
    )
    answers = model.predict(IMAGES[:1], MASKS[:1], columns=[{"family_history": "mother"}])
    found = Explainer(answers, model.fitted("all")).explain(0, 1)
    reasons = {reason.words: reason for reason in found.reasons}
    history = reasons["Family history: mother"]
    assert history.contribution > 0
    assert history.measurement.level == "yes"
    assert history.measurement.shares == pytest.approx((2 / 12, 1), abs=0.05)
    assert [each.columns for text, each in reasons.items() if text.startswith("grain")] == [2]
    assert reasons["unnamed patterns that “numbered” measures"].measurement is None
    assert "Family history: no" not in reasons
    assert "planted_raw" in reasons
    assert "product" in reasons
    assert 1 / (1 + math.exp(-found.logit)) == pytest.approx(answers.malignancy[0])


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


def test_every_built_in_extractor_describes_each_of_its_named_columns():
    found = sonoselect.Segmentation(MASKS[0], 1, extras={"tokens": np.zeros(3)})
    scan = sonoselect.Scan(IMAGES[0], MASKS[0], pixel_size_mm=0.2, segmentation=found)
    checked, lacking = set(), []
    for info in sonoselect.Registry().offers:
        kind = info.component
        if not (info.shipped and issubclass(kind, sonoselect.Extractor)):
            continue
        # Networks give numbered columns, and the words for a user's table are its headers.
        if kind.uses_all_cores or kind.name == "columns" or issubclass(kind, sonoselect.Importer):
            continue
        extractor = kind()
        if isinstance(columns := extractor.extract(scan), dict):
            checked.add(kind.name)
            described = {column: extractor.describe(column) or "_" for column in columns}
            lacking += [f"{kind.name}_{c}" for c, text in described.items() if "_" in text]
    assert {"shape", "glcm", "first-order", "outline", "margin", "echo"} <= checked
    assert not lacking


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
