"""Names from the user's files stay text, in the report and in its tables."""

from studies import experiment, write_scans

import sonoselect

HOSTILE = "<script>alert(1)<"


def test_the_report_keeps_names_as_text(page):
    def hostile(row):
        return row | {
            "image": HOSTILE + row["image"],
            "scanner": HOSTILE + row["fold"],
            "patient": "=" + row["patient"],
        }

    run = sonoselect.run(experiment(), data=write_scans("scans", change=hostile))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run.folder / "report.html").absolute().as_uri())
    shown = " ".join(page.inner_text(".verdict").split())
    assert all(sentence in shown for sentence in run.summary.splits["cv"].verdict)
    widths = page.evaluate(
        "Promise.all([...document.images].map(each => {"
        " each.loading = 'eager'; return each.decode().then(() => each.naturalWidth) }))"
    )
    assert len(widths) > 6
    assert all(widths)
    assert page.text_content(".card b").startswith(HOSTILE)
    assert not any("alert(1)" in text for text in page.locator("script").all_text_contents())
    assert all(url.startswith(("file:", "data:")) for url in requests)
    assert ",'=s0p0000," in (run.folder / "predictions.csv").read_text()
