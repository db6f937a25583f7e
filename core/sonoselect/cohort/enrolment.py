"""All that is settled from the tables alone: which rows take part, and whose they are."""

from dataclasses import dataclass

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.base.samples import Sample
from sonoselect.cohort.labels import require_labels
from sonoselect.cohort.loading import Findings, load_samples
from sonoselect.cohort.overlap import missing_ids, shared_numbers, shared_patients
from sonoselect.cohort.patients import connect, doubtful_ids, same_patient, sets_by, site_scopes
from sonoselect.cohort.selection import select
from sonoselect.config.study import Study


@dataclass(frozen=True, eq=False)
class Enrolled:
    """`titles` name each sample's public set, if any. `is_extra` marks data for segmenters alone.

    `patients` has the lowest row of each sample's patient.
    """

    samples: list[Sample]
    titles: list[str | None]
    is_test: Mask
    is_extra: Mask
    patients: Ints


def enrol(study: Study, findings: Findings) -> Enrolled:
    experiment, stated = study.experiment, study.experiment.patients
    loaded, owners = load_samples(study.datasets, findings, experiment.preprocess.marks)
    kept = select(experiment, loaded, findings)
    samples, owners = [loaded[row] for row in kept], [owners[row] for row in kept]
    titles = [study.datasets[owner].loader.title for owner in owners]
    is_extra = np.array(owners, np.intp) >= len(study.data) + len(study.test)
    is_test = (np.array(owners, np.intp) >= len(study.data)) & ~is_extra
    require_labels([samples[r] for r in np.flatnonzero(~is_extra)], experiment.classes, findings)

    # A public set has ids of its own, which no statement about the user's data changes.
    sites = site_scopes(samples, titles) if stated.ids_per_site else [""] * len(samples)
    scopes = [
        title or (site, stated.separate_test and tested)
        for title, site, tested in zip(titles, sites, is_test.tolist(), strict=True)
    ]
    patients = connect(len(samples), same_patient(samples, scopes, owners))
    own = [row for row, title in enumerate(titles) if title is None]
    findings.problems += missing_ids(samples, own, is_test, stated)
    findings.problems += shared_patients(samples, is_test, sets_by(patients.tolist()))
    if not (stated.separate_test or stated.ids_per_site):
        findings.problems += shared_numbers(samples, own, is_test)
    findings.notes += doubtful_ids(samples, titles, patients)
    return Enrolled(samples, titles, is_test, is_extra, patients)
