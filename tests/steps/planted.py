"""Scans whose features are given, for the tests of feature steps."""

import numpy as np

from sonoselect import Context, Extractor, Sample, make_scans


class Given(Extractor):
    name = "given"

    def needs_mask(self):
        return False

    def extract(self, scan):
        return scan.extras["values"]


def scans_of(values, scanners=None):
    scanners = [None] * len(values) if scanners is None else scanners
    image = np.zeros((1, 1), np.uint8)
    samples = [
        Sample(name=str(row), image=image, scanner=scanner, extras={"values": each})
        for row, (each, scanner) in enumerate(zip(values, scanners, strict=True))
    ]
    return make_scans(samples, {"given": Given()})


def fit(step, scans, labels):
    context = Context(classes=("a", "b"), groups=np.arange(len(labels)), strata=labels, birads=())
    return step.fit(scans, labels, context)


def transform(step, model, scans):
    return step.transform(model, scans.features(), scans)


def kept(step, values, labels):
    scans = scans_of(values)
    names = transform(step, fit(step, scans, labels), scans).names
    return [int(name.removeprefix("given_")) for name in names]
