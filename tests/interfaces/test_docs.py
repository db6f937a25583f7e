import re
import runpy
import shlex
from pathlib import Path

from studies import ROOT, cli, mlflow_runs

DOCS = ROOT / "docs"


def test_the_tutorial_ends_with_the_new_classifier_in_mlflow():
    blocks = re.findall(
        r"```\w+(?: file=(\S+))?\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S
    )
    for file, text in blocks:
        if file:
            with Path(file).open("a") as out:
                out.write(text)
        for line in [] if file else text.splitlines():
            cli(*shlex.split(line)[1:])
    (echo,) = (run for run in mlflow_runs(name="tutorial")[1] if run.info.run_name == "echo")
    assert echo.data.metrics["auc_low"] > 0.5


def test_the_reference_is_that_of_the_code():
    generated = "\n".join(runpy.run_path(str(DOCS / "reference.py"))["lines"]()) + "\n"
    assert generated == (DOCS / "reference.md").read_text("utf-8"), "run python docs/reference.py"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_example_notebook_runs():
    cells = runpy.run_path(str(ROOT / "examples" / "notebook.py"))
    assert cells["run"].summary.metric("stacking").low > 0.7
    features, table = cells["features"].set_index("sample"), cells["table"]
    expected = table.set_axis(table.index.astype(str)).loc[features.index]
    assert features["shape_area"].tolist() == [mask.sum() for mask in expected["mask"]]
    assert features["columns_age_y"].equals(expected["Age (y)"])
    assert (cells["run"].folder / "roc.pdf").read_bytes().startswith(b"%PDF")
