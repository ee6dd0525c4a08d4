"""The measurements of an image that say what it shows, and the fitted choice among subjects."""

import json
import math
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

from segcrf.base.scene import Scene
from segcrf.costs.appearance.fields import unevenness
from segcrf.costs.foreground.blobs import BlobSearch
from segcrf.costs.foreground.ground import height
from segcrf.costs.foreground.outlines import Outlines, measure_outlines
from segcrf.costs.foreground.product import Backdrop, backdrop_of
from segcrf.costs.foreground.specimen import Specimen
from segcrf.costs.foreground.views import View, Views

KINDS = ("photo", "ink", "blobs", "product")
_CLOSE_UP = 632  # pixels along a side
_THUMBNAIL = 4_000  # cells


class Look:
    """Each measurement is made when it is first asked for."""

    def __init__(self, specimen: Specimen) -> None:
        self.specimen, self.views = specimen, Views(specimen)
        self.blobs = BlobSearch(self.views)

    @cached_property
    def backdrop(self) -> Backdrop:
        return backdrop_of(self.views)

    @cached_property
    def close_up(self) -> Scene:
        """The busiest part at full resolution, where the finest strokes show."""
        scene = self.views.scene
        return scene if scene.shape == self.views.image.shape else self.views.close_up(_CLOSE_UP)

    @cached_property
    def _close_view(self) -> View:
        return View.of(self.close_up, self.views.space, self.views.image.spacing)

    @cached_property
    def outlines(self) -> Outlines | None:
        return self.outlines_of(None)

    def outlines_of(self, sign: int | None) -> Outlines | None:
        """Measure the things of this sign, or of the likelier. None if the image is constant."""
        view = self._close_view
        if not view.valid.any():
            return None
        if sign == 0:
            return measure_outlines(
                height(view.planes - view.usual, 0), view.valid, view.spacing, 1
            )
        return measure_outlines(view.lightness, view.valid, view.spacing, sign)

    @property
    def kind(self) -> str:
        return max(KINDS, key=self.odds.__getitem__)

    @cached_property
    def odds(self) -> dict[str, float]:
        """The log-odds of each of the `KINDS`, up to a constant."""
        if self.outlines is None:
            return {kind: 10.0 * (kind == "blobs") for kind in KINDS}
        fitted = _fitted()
        cues = np.array([self.cues[name] for name in fitted["cues"]])
        return dict(zip(KINDS, odds_of(cues, fitted).tolist(), strict=True))

    @cached_property
    def cues(self) -> dict[str, float]:
        """What `odds` weighs. None depends on the image's units."""
        outlines, seen = self.outlines, self.blobs.likeliest()
        assert outlines is not None
        small = self.views.overview.shrunk(_THUMBNAIL)
        distances = height(small.planes - small.usual, 0)
        boldest = np.quantile(distances[small.valid], 0.99) + 1e-6
        rim = small.valid & ~ndimage.binary_erosion(small.valid, iterations=2)
        apart = small.valid & (distances > 0.25 * boldest)
        smooth = ndimage.median_filter(small.lightness, 7)[small.valid]
        colors = small.planes[:, small.valid]
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(colors, bias=True))) + 1e-12
        parts = np.bincount(ndimage.label(apart)[0][apart], minlength=1)
        rim_planes = small.planes[:, rim]
        rim_spread = height(rim_planes - np.median(rim_planes, axis=1, keepdims=True), 0)
        opposite = self.blobs.sighting(-seen.sign, seen.cell)
        return {
            "enclosure": outlines.enclosure,
            "elongation": math.log(outlines.elongation),
            "thickness": math.log(outlines.width / outlines.blur),
            "clarity": math.log(min(outlines.clarity, 200) + 1),
            "contrast": math.log(min(outlines.contrast / boldest, 10) + 0.05),
            "sign": outlines.sign,
            **_stroke_cues(self._close_view, outlines),
            "blob_cover": math.sqrt(seen.cover),
            "blob_doubt": math.log(1.005 - seen.sureness),
            "blob_count": math.log1p(seen.number),
            **{f"blob_shape_{index}": cue for index, cue in enumerate(seen.shapes)},
            "blob_share": seen.explained,
            "blobs_agree": float(seen.sign == outlines.sign),
            "opposite_blobs": opposite.cover / (seen.cover + opposite.cover + 1e-4),
            "unevenness": math.log(unevenness(colors, small.valid) + 0.01),
            "patchiness": math.log(smooth.std() / boldest + 0.02),
            "roughness": math.log(np.median(distances[small.valid]) / boldest + 0.02),
            "hues": math.log(variances[:-1].sum() / variances.sum() + 0.003),
            "third_hue": math.log(variances[:-2].sum() / variances.sum() + 0.0003),
            "rim": math.log(np.quantile(rim_spread, 0.8) / boldest + 0.01),
            "largest_part": math.sqrt(parts.max() / small.valid.sum()),
            "unity": parts.max() / (parts.sum() + 1),
        }


def _stroke_cues(view: View, outlines: Outlines) -> dict[str, float]:
    """Measure what rises above its surroundings: writing is thin, and leaves its bounds empty."""
    plane, side = outlines.sign * view.lightness, 1 + 4 * math.ceil(outlines.width)
    detail = (plane - ndimage.uniform_filter(plane, side))[view.valid]
    detail /= detail.std() + 1e-9
    rises = ndimage.white_tophat(cv2.blur(plane, (3, 3)), side)
    marks = (rises >= 0.5 * np.quantile(rises, 0.995)).view(np.uint8)
    parts, stats = cv2.connectedComponentsWithStats(marks)[1:3]
    depths = cv2.distanceTransform(marks, cv2.DIST_L2, 3).clip(max=side)
    areas = stats[1:, cv2.CC_STAT_AREA]
    depth = np.bincount(parts.ravel(), depths.ravel())[1:] / areas
    return {
        "skew": math.asinh(np.mean(detail * detail * detail)),
        "fine_detail": math.log(np.median(np.abs(detail)) + 0.05),
        "thinness": np.average(np.log(areas / depth**2), weights=np.sqrt(areas)),
        "fullness": np.average(areas / stats[1:, 2:4].prod(axis=1), weights=np.sqrt(areas)),
    }


def odds_of(cues: np.ndarray, layers: Mapping[str, Any]) -> np.ndarray:
    hidden = np.tanh(cues @ layers["hidden"] + layers["hidden_bias"])
    return hidden @ layers["output"] + layers["output_bias"]


@cache
def _fitted() -> dict[str, Any]:
    """Return the small perceptron that `benchmarks/fit_subjects.py` fits."""
    return json.loads(files(__package__).joinpath("subjects.json").read_text())
