"""Taking each classifier at its word."""

from sonoselect import Context, Floats, Ints, Scans, Selection, Selector


class MostConfident(Selector):
    """The classifier that gives the highest probability to any class; the first of equals."""

    name = "most-confident"

    def fit(self, scans: Scans, probabilities: Floats, labels: Ints, context: Context) -> None:
        return None

    def select(self, model: None, scans: Scans, probabilities: Floats) -> Selection:
        return Selection(choice=probabilities.max(axis=2).argmax(axis=1))
