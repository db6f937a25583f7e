"""Annotation files, written here as each tool writes them."""

import base64
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import roifile
from drawings import dice, lesion_in
from PIL import Image
from pycocotools import mask as coco_api
from skimage.measure import points_in_poly
from studies import write_rows

import sonoselect
from sonoselect import Note, Sample, SonoselectError
from sonoselect.commands.segment import _labelme
from sonoselect.io.formats import parsing
from sonoselect.io.reading import read_scan
from sonoselect.io.shapes import fill
from sonoselect_plugins.loaders.folders import Folders

HEIGHT, WIDTH = SHAPE = (200, 320)
X, Y, RX, RY, DEGREES = 130, 90, 80, 50, 25
TURN = np.exp(1j * np.radians(DEGREES))
CENTRES = np.arange(WIDTH) + 0.5 + 1j * (np.arange(HEIGHT)[:, None] + 0.5) - (X + 1j * Y)
ALONG, ACROSS = (CENTRES / TURN).real, (CENTRES / TURN).imag
LESION = np.hypot(ALONG / RX, ACROSS / RY) < 1
TILTED_BOX = (abs(ALONG) < RX) & (abs(ACROSS) < RY)
OVAL = np.hypot(CENTRES.real / RX, CENTRES.imag / RY) < 1
BOX = (abs(CENTRES.real) < RX) & (abs(CENTRES.imag) < RY)
ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
CURVE = (RX * np.cos(ANGLES) + 1j * RY * np.sin(ANGLES)) * TURN + X + 1j * Y
POINTS = np.column_stack([CURVE.real, CURVE.imag])
NODE = [[270, 150], [300, 160], [290, 190], [262, 185], [255, 165]]
CORNERS = [X - RX, Y - RY, X + RX, Y + RY]
IMAGE = Path("scan (1).png")
PATCH = LESION[20:160, 40:220]


def saved(document, name="a.json"):
    Path(name).write_text(document if isinstance(document, str) else json.dumps(document))
    return Path(name)


def labelme(*shapes, name="a.json"):
    shapes = [{"label": "mass", "shape_type": "polygon"} | shape for shape in shapes]
    return saved({"shapes": shapes, "imageHeight": HEIGHT, "imageWidth": WIDTH}, name)


def coco(*annotations, names=(f"images/{IMAGE}", "other.png"), name="a.json"):
    size = {"height": HEIGHT, "width": WIDTH}
    document = {
        "images": [{"id": n, "file_name": file} | size for n, file in enumerate(names)],
        "annotations": [{"image_id": 0, "category_id": 1} | each for each in annotations],
        "categories": [{"id": 1, "name": "mass"}, {"id": 2, "name": "node"}],
    }
    return saved(document, name)


def cvat(shape):
    image = f'<image id="0" name="{IMAGE}" width="{WIDTH}" height="{HEIGHT}">{shape}</image>'
    return saved(f"<annotations><version>1.1</version>{image}</annotations>", "a.xml")


def label_studio(short=False, readers=1, **value):
    size = {"original_height": HEIGHT, "original_width": WIDTH}
    data = {"image": "/data/upload/3/0a1b2c3d-scan_1.png"}
    if short:
        return saved([data | {"annotation_id": 1, "label": [size | value]}])
    results = [size | {"id": "r", "value": part} for part in (value, {"labels": ["mass"]})]
    skipped = {"was_cancelled": True, "result": []}
    return saved([{"data": data, "annotations": [skipped, *[{"result": results}] * readers]}])


def imagej(points=None, **fields):
    roi = roifile.ImagejRoi(**fields) if points is None else roifile.ImagejRoi.frompoints(points)
    for key, value in fields.items():
        setattr(roi, key, value)
    roi.tofile("a.roi")
    return Path("a.roi")


def zipped(**files):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return Path("a.zip")


def rois(**points):
    return zipped(**{f"{k}.roi": imagej(np.array(v)).read_bytes() for k, v in points.items()})


def runs(values):
    flat = values.ravel()
    return np.diff([0, *np.flatnonzero(np.diff(flat)) + 1, flat.size]).tolist()


def compressed(mask):
    packed = coco_api.encode(np.asfortranarray(mask, np.uint8))
    return packed | {"counts": packed["counts"].decode()}


def brush(mask):
    """The first two values are listed, and all others come as runs."""
    rgba = mask.ravel().repeat(4) * 255
    bits = f"{rgba.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}" + "0" + "00" + "001" + "0" * 16
    for number, count in enumerate(runs(rgba[2:])):
        for length in np.diff([*range(0, count, 65536), count]):
            bits += f"111{length - 1:016b}{255 * (number % 2):08b}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def png(mask):
    Image.fromarray(mask).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def percent(**pixels):
    return {
        k: 100 * v / (HEIGHT if k in ("y", "radiusY", "height") else WIDTH)
        for k, v in pixels.items()
    }


RING, PERCENT = [POINTS.ravel().tolist()], (100 * POINTS / (WIDTH, HEIGHT)).tolist()
CVAT_POINTS = ";".join(f"{x:.2f},{y:.2f}" for x, y in POINTS)
CVAT_RUNS = f'rle="{str(runs(PATCH))[1:-1]}" left="40" top="20" width="180" height="140"'
CVAT_ELLIPSE = f'cx="{X}" cy="{Y}" rx="{RX}" ry="{RY}" rotation="{DEGREES}"'
CVAT_BOX = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*CORNERS)
BOUNDS = dict(zip(("left", "top", "right", "bottom"), CORNERS, strict=True))
PIVOT = X + 1j * Y - (RX + 1j * RY) * TURN
EXPORTS = {
    "labelme polygon": lambda: labelme({"points": POINTS.tolist()}),
    "labelme mask": lambda: labelme(
        {"shape_type": "mask", "points": [[40, 20], [219, 159]], "mask": png(PATCH)}
    ),
    "coco polygon": lambda: coco({"segmentation": RING}),
    "coco runs": lambda: coco({"segmentation": {"size": SHAPE, "counts": runs(LESION.T)}}),
    "coco packed": lambda: coco({"segmentation": compressed(LESION)}),
    "cvat polygon": lambda: cvat(f'<polygon label="mass" points="{CVAT_POINTS}"/>'),
    "cvat polyline": lambda: cvat(f'<polyline label="mass" points="{CVAT_POINTS}"/>'),
    "cvat ellipse": lambda: cvat(f'<ellipse label="mass" {CVAT_ELLIPSE}/><tag label="b"/>'),
    "cvat mask": lambda: cvat(f'<mask label="mass" {CVAT_RUNS}/>'),
    "cvat zip": lambda: zipped(**{"annotations.xml": EXPORTS["cvat mask"]().read_bytes()}),
    "label studio polygon": lambda: label_studio(points=PERCENT),
    "label studio short": lambda: label_studio(short=True, points=PERCENT),
    "label studio ellipse": lambda: label_studio(
        rotation=DEGREES, **percent(x=X, y=Y, radiusX=RX, radiusY=RY)
    ),
    "label studio brush": lambda: label_studio(format="rle", rle=brush(LESION)),
    "imagej polygon": lambda: imagej(POINTS),
    "imagej spline": lambda: imagej(POINTS[::12], options=roifile.ROI_OPTIONS(128 + 1)),
    "imagej zip": lambda: rois(**{"0090-0130": POINTS}),
    "imagej zip of many images": lambda: rois(**{IMAGE.stem: POINTS, "other": NODE}),
}
BOXES = {
    "labelme": (
        lambda: labelme({"shape_type": "rectangle", "points": [[209, 139], CORNERS[:2]]}),
        BOX,
    ),
    "coco": (lambda: coco({"segmentation": [], "bbox": [*CORNERS[:2], 2 * RX, 2 * RY]}), BOX),
    "cvat": (lambda: cvat(f'<box label="mass" {CVAT_BOX} rotation="{DEGREES}"/>'), TILTED_BOX),
    "label studio": (
        lambda: label_studio(
            rotation=DEGREES, **percent(x=PIVOT.real, y=PIVOT.imag, width=2 * RX, height=2 * RY)
        ),
        TILTED_BOX,
    ),
    "imagej": (lambda: imagej(roitype=roifile.ROI_TYPE.RECT, **BOUNDS), BOX),
}


def region(path, image=IMAGE, frame=None, **stated):
    found = lesion_in([path], SHAPE, frame, image, **stated)
    return None if found is None else found.pixels


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_region_of_the_png_mask(export):
    found = lesion_in([EXPORTS[export]()], SHAPE, image=IMAGE)
    assert not found.is_box
    # LabelMe includes the edge. In the others, a shift of half a pixel would fail.
    assert dice(found.pixels, LESION) > (0.99 if export == "labelme polygon" else 0.998)


@pytest.mark.parametrize("tool", BOXES)
def test_every_box_is_a_box_to_the_pixel(tool):
    write, expected = BOXES[tool]
    found = lesion_in([write()], SHAPE, image=IMAGE)
    assert found.is_box
    assert np.array_equal(found.pixels, expected)


def test_ovals_and_circles():
    assert dice(region(imagej(roitype=roifile.ROI_TYPE.OVAL, **BOUNDS)), OVAL) > 0.999
    circle = labelme({"shape_type": "circle", "points": [[X, Y], [X + 48, Y + 36]]})
    assert dice(region(circle), abs(CENTRES) < 60) > 0.985


def test_polygons_cover_the_pixels_whose_centres_are_inside():
    rng, centres = np.random.default_rng(0), np.argwhere(np.ones((30, 40)))[:, ::-1] + 0.5
    for _ in range(30):
        corners = rng.uniform(-3, (43, 33), (7, 2))
        assert np.array_equal(fill([corners], (30, 40)).ravel(), points_in_poly(centres, corners))


def test_the_category_must_be_named_where_a_file_has_several():
    path = coco(
        {"segmentation": RING},
        {"segmentation": [np.ravel(NODE).tolist()], "category_id": 2, "image_id": 1},
    )
    with pytest.raises(SonoselectError, match=r"categories mass, node.*lesion_category"):
        region(path)
    assert dice(region(path, lesion_category="Mass"), LESION) > 0.99
    assert region(path, Path("other.png"), lesion_category="mass") is None
    with pytest.raises(SonoselectError, match='Did you mean "mass"'):
        region(path, lesion_category="masss")
    assert dice(region(rois(mass=POINTS, node=NODE), lesion_category="mass"), LESION) > 0.99


def test_calipers_beside_a_contour_are_passed_over_and_alone_are_refused():
    caliper = {"label": "diameter", "shape_type": "line", "points": [[50, 90], [210, 90]]}
    assert dice(region(labelme({"points": POINTS.tolist()}, caliper)), LESION) > 0.99
    with pytest.raises(SonoselectError, match="points or open lines"):
        region(labelme(caliper))
    assert region(labelme()) is None


def test_an_image_is_found_by_its_folder_and_in_another_format():
    path = coco({"segmentation": RING}, names=["p1\\1.png", "p2/1.png"])
    assert region(path, Path("p1/1.dcm")).any()
    assert region(path, Path("p2/1.png")) is None
    with pytest.raises(SonoselectError, match="2 times"):
        region(path, Path("p3/1.png"))
    with pytest.raises(SonoselectError, match=r'does not list "2\.png"'):
        region(path, Path("p1/2.png"))


def test_an_image_does_not_get_the_lesion_of_its_namesake():
    for folder in ("p1", "p2"):
        Path(folder).mkdir()
        Path(folder, "1.png").write_text(folder)
    with pytest.raises(SonoselectError, match="does not list"):
        region(coco({"segmentation": RING}, names=["p1/1.png"]), Path("p2/1.png"))


def test_the_file_that_segment_writes_gives_its_mask_back():
    lobed = abs(CENTRES) < 30 * (1 + 0.2 * np.cos(7 * np.angle(CENTRES)))
    for mask in (LESION, lobed):
        path = saved(_labelme(mask, "a_image.png"))
        assert dice(region(path, Path("a.dcm"), 3, lesion_category="mass"), mask) > 0.985
    assert region(saved(_labelme(LESION & False, "a.png"))) is None


def test_a_track_is_read_by_frame():
    shapes = [f'<ellipse frame="{n}" outside="{int(n == 5)}" {CVAT_ELLIPSE}/>' for n in (3, 4, 5)]
    path = saved(f'<annotations><track label="a">{"".join(shapes)}</track></annotations>', "a.xml")
    assert [region(path, frame=n) is not None for n in (3, 4, 5, 6)] == [False, True, True, False]
    with pytest.raises(SonoselectError, match="`frame` column"):
        region(path)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: saved({"Modality": "US"}), "not a LabelMe"),
        (lambda: saved('{"shapes": ['), "not a sound"),
        (lambda: saved("[" * 100_000), "not a sound"),
        (lambda: saved("Iout", "a.roi"), "not a sound"),
        (lambda: saved({"shapes": [], "imageHeight": 9, "imageWidth": 8}), "8 x 9 pixels"),
        (lambda: labelme({"points": (POINTS * 4).tolist()}), "outside the image"),
        (lambda: labelme({"points": (POINTS / 320).tolist()}), "coordinates in pixels"),
        (lambda: labelme({"points": POINTS.tolist() * 200}), "limit is 20,000"),
        (lambda: coco({"segmentation": {"size": SHAPE, "counts": [5, 10**12]}}), "add up"),
        (lambda: label_studio(readers=2, points=PERCENT), "2 annotations"),
        (lambda: saved('<!DOCTYPE a [<!ENTITY e "x">]><annotations/>', "a.xml"), "Entities"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(write, cause):
    with pytest.raises(SonoselectError, match=rf"^a\.\w+: .*{cause}"):
        region(write())


def test_an_archive_is_limited_by_its_unpacked_size(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_BYTES", 10_000)
    with pytest.raises(SonoselectError, match="limit is 10,000"):
        region(zipped(**{"a.xml": " " * 20_000}))


def test_identical_images_get_their_own_regions_from_one_file():
    for name in ("a.png", "b.png"):
        Image.fromarray(np.zeros(SHAPE, np.uint8)).save(name)
    masks = LESION, abs(CENTRES) < 30
    shapes = [{"image_id": n, "segmentation": compressed(m)} for n, m in enumerate(masks)]
    coco(*shapes, names=["a.png", "b.png"])
    rows = [{"image": name, "mask": "a.json"} for name in ("a.png", "b.png")]
    for _cold_then_cached in range(2):
        table = sonoselect.extract_features(write_rows("m.csv", rows), use=["shape"])
        assert list(table.values[:, table.names.index("shape_area")]) == [m.sum() for m in masks]


def test_class_folders_take_annotation_files_beside_and_above_their_images():
    for name in ("benign/a", "benign/b", "malignant/c", "malignant/d"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(LESION).save(f"{name}.png")
    labelme({"points": NODE}, name="benign/a.json")
    imagej(POINTS).rename("benign/b.roi")
    coco({"segmentation": RING}, names=["c.png"], name="all.json")
    saved({"Modality": "US"}, "malignant/d.json")
    items = list(Folders().load(Path()))
    masks = [[mask.name for mask in item.masks] for item in items if isinstance(item, Sample)]
    assert masks == [["a.json"], ["b.roi"], ["all.json"], []]
    (note,) = (item for item in items if isinstance(item, Note))
    assert note.message.endswith("(1): malignant/d.json.")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_real_coco_export_agrees_with_the_coco_api(real_data):
    path = real_data / "BUS-CBM-sample/sample_data/sample_data.json"
    document = json.loads(path.read_text())
    rings = {each["image_id"]: each["segmentation"] for each in document["annotations"]}
    for image in document["images"]:
        file = path.parents[1] / image["file_name"]
        packed = coco_api.frPyObjects(rings[image["id"]], image["height"], image["width"])
        mask = read_scan(Sample(name="a", image=file, masks=(path,))).mask
        assert dice(mask, coco_api.decode(packed)[..., 0] > 0) > 0.998
