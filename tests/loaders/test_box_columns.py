from pathlib import Path

import pytest

from sonoselect import Box, Problem, Sample, SonoselectError
from sonoselect_plugins.loaders.manifest import Manifest


def load(header, cells, **options):
    for name in ("a.png", "m.png"):
        Path(name).touch()
    Path("m.csv").write_text(f"image,{header}\na.png,{cells}\n")
    items = Manifest(**options).load(Path("m.csv"))
    return next(item for item in items if isinstance(item, Sample | Problem))


@pytest.mark.parametrize(
    ("header", "cells", "box"),
    [
        ("x,y,width,height", "10,20,30,40", None),
        ("BBox X,BBox Y,BBox W,BBox H", "10,20,30,40", None),
        ("width,height,x_min,y_min,x_max,y_max", "640,480,10,20,40,60", None),
        ("x1,y1,x2,y2", "10.0,20,40,60", None),
        ("a,b,c,d", "20,10,60,40", {"top": "a", "left": "b", "bottom": "c", "right": "d"}),
        ("BBOX", '"[10, 20, 30, 40]"', {"xywh": "BBOX"}),
        ("BBOX", "10 20 40 60", {"xyxy": "BBOX"}),
    ],
)
def test_a_box_comes_from_columns(header, cells, box):
    assert load(header, cells, box=box).masks == (Box(10, 20, 40, 60),)


def test_a_mask_takes_precedence_and_a_box_may_be_blank_or_disowned():
    assert [mask.name for mask in load("mask,x,y,w,h", "m.png,1,2,3,4").masks] == ["m.png"]
    assert load("x,y,w,h", ",,,").masks == load("x,y,w,h", "1,2,3,4", box={}).masks == ()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [("10,20,,60", "four numbers"), ("40,20,10,60", "no area"), ("0.1,0.2,0.4,0.6", "pixels")],
)
def test_a_bad_box_is_a_problem(cells, cause):
    assert cause in load("x1,y1,x2,y2", cells).message


def test_a_box_must_be_named_whole():
    with pytest.raises(SonoselectError, match="left, top, right and bottom"):
        load("a", "1", box={"left": "a"})


def test_a_saved_model_remembers_its_box_columns():
    load("BBOX", "10 20 30 40")
    loader = Manifest().for_new_scans([{"use": "manifest", "box": {"xywh": "BBOX"}}])
    (sample,) = (item for item in loader.load(Path("m.csv")) if isinstance(item, Sample))
    assert sample.masks == (Box(10, 20, 40, 60),)
