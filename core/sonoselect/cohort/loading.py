"""Running the loaders, and giving every sample a name of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sonoselect.base.errors import PluginError, SonoselectError, blame, some
from sonoselect.base.samples import BIRADS, LeftOut, Note, Problem, Sample
from sonoselect.cohort.bit_depth import with_depths
from sonoselect.config.datasets import Dataset

PROBLEMS_SHOWN = 20


@dataclass
class Findings:
    """What has come to light about the data so far."""

    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def stop_on_problems(self) -> None:
        if self.problems:
            lines = some([str(problem) for problem in self.problems], PROBLEMS_SHOWN, "\n")
            more = len(self.problems) > PROBLEMS_SHOWN
            raise SonoselectError(lines + ("; `sonoselect data check` lists all." if more else ""))


def load_samples(
    datasets: Sequence[Dataset], findings: Findings, marks: Path | None = None
) -> tuple[list[Sample], list[int]]:
    """All samples, and for each the index of its data set."""
    samples: list[Sample] = []
    owners: list[int] = []
    for index, dataset in enumerate(datasets):
        place = str(dataset.path or dataset.source)
        before = len(samples) + len(findings.problems) + len(findings.left_out)
        try:
            with blame(f'loader "{dataset.loader.name}"'):
                for item in dataset.load():
                    if isinstance(item, Problem):
                        findings.problems.append(replace(item, source=dataset.source))
                    elif isinstance(item, Note):
                        findings.notes.append(item.message)
                    elif isinstance(item, LeftOut):
                        findings.left_out.append(replace(item, source=dataset.source))
                    else:
                        sample = checked_sample(item)
                        origin = sample.origin or f"{place}, {sample.name}"
                        samples.append(replace(sample, source=dataset.source, origin=origin))
                        owners.append(index)
        except PluginError:
            raise
        except SonoselectError as error:
            findings.problems.append(Problem(dataset.source, str(error.__cause__)))
        if len(samples) + len(findings.problems) + len(findings.left_out) == before:
            findings.problems.append(Problem(place, "holds no scans. Check the path."))
    samples = with_depths([datasets[i].as_stated(s) for i, s in zip(owners, samples, strict=True)])
    samples = _named_apart(samples)
    return _with_marks(samples, marks, findings) if marks else samples, owners


def checked_sample(item: object) -> Sample:
    if not isinstance(item, Sample):
        raise PluginError(f"gave {item!r:.60}. Yield sonoselect.Sample objects.")
    if item.birads is not None and item.birads not in BIRADS:
        raise PluginError(
            f'sample "{item.name}": birads is {item.birads!r}. Give one of {", ".join(BIRADS)} as '
            "text, or None; sonoselect.parse_birads reads other spellings."
        )
    if not isinstance(item.masks, tuple | list):
        raise PluginError(f'sample "{item.name}": give `masks` as a tuple, such as (mask,).')
    for file in (item.image, *item.masks):
        if isinstance(file, str) or (isinstance(file, Path) and not file.is_file()):
            raise PluginError(f'sample "{item.name}": {file!r} is not the Path of a file.')
    texts = ("name", "label", "patient", "lesion", "scanner", "site", "fold")
    if odd := [name for name in texts if not isinstance(getattr(item, name), str | None)]:
        raise PluginError(f'sample "{item.name}": give `{odd[0]}` as text.')
    return item


def _named_apart(samples: list[Sample]) -> list[Sample]:
    """Names grow only where they clash: by source, folder, frame, and last by a number."""
    steps = (
        lambda s, _: f"{s.source}/",
        lambda s, _: f"{s.image.parent.name}/" if isinstance(s.image, Path) else "",
        lambda s, _: f"#frame{s.frame}" if s.frame else "",
        lambda _, position: f"#{position + 1}",
    )
    names = [sample.name for sample in samples]
    for step in steps:
        counts, clashes = Counter(names), dict[str, list[int]]()
        for index, name in enumerate(names):
            if counts[name] > 1:
                clashes.setdefault(name, []).append(index)
        for name, indices in clashes.items():
            parts = [step(samples[i], n) for n, i in enumerate(indices)]
            if len(set(parts)) > 1:
                for index, part in zip(indices, parts, strict=True):
                    names[index] = part + name if part.endswith("/") else name + part
    return [s if s.name == n else replace(s, name=n) for s, n in zip(samples, names, strict=True)]


def marks_file(folder: Path, sample: Sample) -> Path:
    return folder / f"{sample.name.replace('/', '_')}.png"


def _with_marks(samples: list[Sample], folder: Path, findings: Findings) -> list[Sample]:
    files = [marks_file(folder, sample) for sample in samples]
    if stray := sorted(file.name for file in set(folder.glob("*.png")) - set(files)):
        findings.notes.append(f"These marker masks match no sample's name: {some(stray)}.")
    return [replace(s, marks=f) if f.is_file() else s for s, f in zip(samples, files, strict=True)]
