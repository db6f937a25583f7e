"""From a sample's files to a scan, before any preprocessor."""

from dataclasses import replace

from sonoselect.base.samples import Sample, Scan


def read_scan(sample: Sample, with_mask: bool = True) -> Scan:
    """The scan with square pixels, within the area that its file declares.

    Without `with_mask`, no mask or annotation file is opened.
    """
    from sonoselect.io.masks import read_drawn, read_mask
    from sonoselect.io.pictures import read_picture, to_grey

    picture = read_picture(sample.image, sample.frame)
    image = to_grey(picture.pixels)
    shape = image.shape[0], image.shape[1]
    scan = Scan(
        image,
        read_mask(sample.masks, shape, sample.frame) if with_mask else None,
        extras=sample.extras,
        columns=sample.columns,
        colour=picture.pixels if picture.pixels.ndim == 3 else None,
        marks=None if sample.marks is None else read_drawn([sample.marks], shape, sample.frame),
    )
    if picture.area is not None:
        scan = scan.cropped(*picture.area)
    size = sample.pixel_size_mm
    if (spacing := picture.spacing_mm if size is None else (size, size)) is None:
        return scan
    height, width = (
        round(n * mm / min(spacing)) for n, mm in zip(scan.image.shape, spacing, strict=True)
    )
    return replace(scan.resized(height, width), pixel_size_mm=min(spacing))
