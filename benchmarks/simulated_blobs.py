"""Simulated micrographs with their truth, and the clutter that real ones carry."""

import cv2
import numpy as np

SIDE = 256
Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def texture(rng: Rng, grain: float, shape: tuple[int, ...] = (SIDE, SIDE)) -> np.ndarray:
    """Return smooth noise of deviation about 1, with features `grain` pixels wide."""
    cells = rng.standard_normal([int(side / grain) + 3 for side in shape[:2]], np.float32)
    field = cv2.resize(cells, None, fx=grain, fy=grain, interpolation=cv2.INTER_CUBIC)
    return field[: shape[0], : shape[1]]


def fibres(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """Return wavy streaks of deviation about 1."""
    y, x = np.indices(shape[:2], np.float32)
    angle, width = rng.uniform(0, np.pi), rng.uniform(1.5, 6)
    across = x * np.cos(angle) + y * np.sin(angle) + rng.uniform(2, 14) * texture(rng, 50, shape)
    along = (y * np.cos(angle) - x * np.sin(angle)) / log_uniform(rng, 1.5, 10)
    maps = [(place / width).astype(np.float32) for place in (along, across)]
    noise = rng.standard_normal((128, 128), np.float32)
    return cv2.remap(noise, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def layout(rng: Rng, width: float, cover: float, angular: bool = False) -> np.ndarray:
    """Return the ids of objects about `width` across, which may touch and press on each other."""
    ids, centre = np.zeros((SIDE, SIDE), np.int32), rng.uniform(0, SIDE, 2)
    spread, longest = rng.uniform(0.03, 0.4), rng.choice([1, 1.4, 1.8, 2.5, 4])
    wobble, clumping = rng.choice([0, 0.03, 0.06, 0.1]), rng.choice([0, 0.4, 0.8])
    corners = rng.choice([4, 4, 5, 7]) if angular else 32
    turns = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    heading, disorder = rng.choice([0, rng.uniform(0, np.pi)]), rng.choice([0, 0.3, 3, 3])
    overlap, bend = rng.choice([0, 0.1, 0.25]), rng.choice([0, 0, 0.1, 0.25])
    if not angular and rng.random() < 0.2:  # rods
        longest = 8
    for id_ in range(1, min(int(cover * (SIDE / width) ** 2 * 1.3), 500) + 3):
        radius = max(width / 2 * np.exp(spread * rng.normal()), 1.2)
        step = np.exp(1j * rng.uniform(0, 7)) * width * rng.uniform(0.7, 1.2)
        near = centre + np.array([step.real, step.imag])
        centre = near % SIDE if rng.random() < clumping else rng.uniform(0, SIDE, 2)
        waves = np.cos(np.outer(turns, (2, 3, 4)) + rng.uniform(0, 7, 3)) @ rng.normal(0, wobble, 3)
        stretch = np.sqrt(rng.uniform(1, longest))
        outline = radius * (1 + waves) * (np.cos(turns) * stretch + 1j * np.sin(turns) / stretch)
        outline += 1j * bend * rng.normal() * outline.real**2 / (radius * stretch)
        outline *= np.exp(1j * (heading + disorder * rng.normal()))
        points = np.stack([outline.real, outline.imag], axis=1) + centre
        low = points.min(axis=0).clip(0).astype(int)
        part = ids[low[1] : int(points[:, 1].max()) + 2, low[0] : int(points[:, 0].max()) + 2]
        own = np.zeros(part.shape, np.uint8)
        cv2.fillPoly(own, [((points - low) * 16).astype(np.int32)], 1, shift=4)
        if np.count_nonzero(part[own > 0]) <= overlap * own.sum():
            part[(own > 0) & (part == 0)] = id_
    return ids


def depths(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's distance to its object's outline, and that over the object's greatest."""
    cross, plane = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), ids.astype(np.float32)
    inner = (cv2.erode(plane, cross) == cv2.dilate(plane, cross)) & (ids > 0)
    depth = (cv2.distanceTransform(inner.astype(np.uint8), cv2.DIST_L2, 5) + 0.5) * (ids > 0)
    deepest = np.full(ids.max() + 1, 0.5, np.float32)
    np.maximum.at(deepest, ids.ravel(), depth.ravel())
    return depth, depth / deepest[ids]


def _each(rng: Rng, ids: np.ndarray, spread: float) -> np.ndarray:
    """Give each object a factor about 1."""
    return np.exp(rng.normal(0, spread, ids.max() + 1)).astype(np.float32)[ids] * (ids > 0)


def _spots(rng: Rng, grain: float, rarity: float) -> np.ndarray:
    return (2 * (texture(rng, max(grain, 1.5)) - rarity)).clip(0, 1)


def fluorescence(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Textured nuclei of very unlike brightness, in haze."""
    width = log_uniform(rng, 8, 70)
    ids = layout(rng, width, log_uniform(rng, 0.05, 1.6))
    depth, share = depths(ids)
    light = _each(rng, ids, rng.uniform(0.05, 0.6))
    light[ids == rng.choice(ids.ravel())] *= rng.uniform(1, 6)
    body = light * (share + 0.1) ** rng.choice([0, 0, 0.15, 0.4])
    body *= 1 + rng.choice([0, 0, 0.5]) * np.exp(-depth / 2)
    for grain in (2, max(width / 8, 2), width / 2):
        body *= np.exp(rng.uniform(0, 0.22) * texture(rng, grain))
    body *= 1 + rng.choice([0, 0, 0.6, 1.5]) * _spots(rng, width / 12, 1.2)  # chromocentres
    body *= 1 - rng.choice([0, 0.4, 0.7]) * _spots(rng, width / 5, 1) * (share > 0.3)  # nucleoli
    haze = rng.choice([0, 0.1, 0.3, 0.6]) * blurred(light, width * rng.uniform(0.15, 0.5))
    cytoplasm = (blurred(ids > 0, width / 3) * np.exp(texture(rng, width) / 2) * 8 - 0.5).clip(0, 1)
    haze += rng.choice([0, 0, 0.08, 0.2]) * cytoplasm * (1 + 0.25 * fibres(rng, ids.shape))
    if rng.random() < 0.2:  # nuclei out of focus, above and below an optical section
        haze += rng.uniform(0.15, 0.5) * blurred(layout(rng, width, 0.7) > 0, width / 4)
    if width > 20:
        haze += rng.choice([0, 0, 0.5]) * _spots(rng, 2.5, 2.8)  # debris
    return blurred(body + haze, log_uniform(rng, 0.5, 0.8 + width / 10)), ids


def particles(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Discs, grains, rods or colonies: in grey and light, or in color and dark."""
    width = log_uniform(rng, 3, 80)
    ids = layout(rng, width, log_uniform(rng, 0.02, 1.2), angular=rng.random() < 0.25)
    share = depths(ids)[1]
    body = _each(rng, ids, rng.choice([0, 0.1, 0.4])) * (share + 0.2) ** rng.choice([0, 0, 0, 0.3])
    body[ids == rng.choice(ids.ravel())] *= rng.choice([1, 1, 3, 6])
    body *= 1 + rng.choice([0, 0, 0.1, 0.25]) * texture(rng, log_uniform(rng, 1.5, 10))
    body *= 1 - rng.choice([0, 0, 0, 0.7]) * (2.5 * share - 1).clip(0, 1)  # pale centres
    if rng.random() < 0.15:  # things of the other polarity
        body -= (layout(rng, width, 0.1) > 0) & (ids == 0)
    if rng.random() < 0.15:  # lit from one side
        body += rng.uniform(0, 1) * (body - np.roll(body, 1 + int(width / 12), 0)).clip(-0.4, 0.4)
    body += rng.choice([0, 0, 0.04, 0.1]) * texture(rng, log_uniform(rng, 1.5, 40))
    body = blurred(body, rng.choice([0.1, log_uniform(rng, 0.5, 0.7 + width / 15)]))
    if rng.random() < 0.65:
        return body, ids
    tints = rng.uniform(0.1, 1, 3) * np.exp(rng.normal(0, rng.uniform(0, 0.4), (ids.max() + 1, 3)))
    return (200 - 120 * body[..., None] * blurred(tints[ids], 0.7)).astype(np.float32), ids


def spots(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """A few small things, down to single molecules, perhaps counted in single photons."""
    width = log_uniform(rng, 2.5, 14)
    ids = layout(rng, width, log_uniform(rng, 0.0005, 0.04))
    light = blurred(_each(rng, ids, 0.3), rng.uniform(0.4, 0.5 + width / 8))
    photons = log_uniform(rng, 1 + 150 / width**2, 500)
    return rng.poisson(photons * (light + log_uniform(rng, 0.01, 0.5))).astype(np.float32), ids


def section(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """A stained section, whose nuclei are dense, or pale within a rim and with a nucleolus."""
    width = log_uniform(rng, 9, 42)
    ids = layout(rng, width, log_uniform(rng, 0.12, 1.5))
    depth, share = depths(ids)
    pallor = (rng.uniform(0.1, 0.8) * _each(rng, ids, 0.5)).clip(0, 0.8)
    rim = np.exp(-(depth - 0.5) / rng.uniform(0.8, 2.2)) * (1 + 0.35 * texture(rng, 4))
    grains = _spots(rng, rng.uniform(1.5, 3.5), 0.6) * rng.uniform(0.2, 0.8)
    nucleoli = _spots(rng, width / 5, 1.2) * (share > 0.35) * 1.3
    chromatin = 1 - pallor * (1 - np.maximum(rim * rng.uniform(0.5, 1), grains + nucleoli))
    chromatin *= np.exp(rng.uniform(0.06, 0.25) * (texture(rng, 3) + texture(rng, width / 2)))
    return stained(rng, chromatin * _each(rng, ids, rng.uniform(0.1, 0.35)), ids, width), ids


def stained(rng: Rng, chromatin: np.ndarray, ids: np.ndarray, width: float) -> np.ndarray:
    """Lay nuclei, whose `chromatin` is about 1, in stroma, and color both by Beer's law."""
    shape, inside = ids.shape, blurred(ids > 0, 0.8)
    near = blurred(ids > 0, width / 3)
    cells = (rng.uniform(0, 8) * near + texture(rng, 3 * width, shape) - 0.7).clip(0, 1)
    stroma = np.exp(rng.uniform(0.1, 0.45) * fibres(rng, shape) + texture(rng, 60, shape) / 4)
    cytoplasm = np.exp(rng.uniform(0.05, 0.2) * (texture(rng, 2.5, shape) + texture(rng, 9, shape)))
    gaps = texture(rng, log_uniform(rng, 6, 70), shape) + rng.uniform(0, 0.8) * fibres(rng, shape)
    tissue = 1 - (rng.uniform(1, 4) * (gaps - rng.uniform(0.2, 2.2))).clip(0, 1)
    halos = (4 * blurred(ids > 0, rng.uniform(1, 3))).clip(0, 1) * texture(rng, width, shape).clip(
        0, 1
    )
    tissue *= (1 - rng.uniform(0, 1) * halos) * (1 - inside)
    stroma, cytoplasm = stroma * (1 - cells) * tissue, cytoplasm * cells * tissue
    eosin = rng.uniform(0.5, 1.5) * stroma + rng.uniform(0.4, 1.2) * cytoplasm
    eosin += rng.uniform(0.2, 1) * inside
    nuclear = chromatin + rng.uniform(0.02, 0.22) * stroma + rng.uniform(0.05, 0.42) * cytoplasm
    mottle = fibres(rng, shape) + texture(rng, rng.uniform(2, 6), shape)
    nuclear += rng.uniform(0.02, 0.2) * mottle.clip(0) * tissue
    hues = np.array([(0.65, 0.72, 0.3), (0.15, 0.9, 0.35), (0.08, 0.9, 0.7), (0.3, 0.57, 0.78)])
    hues = (hues + rng.normal(0, 0.07, hues.shape)).clip(0.02).astype(np.float32)
    density = rng.uniform(0.8, 2.2) * nuclear[..., None] * hues[0]
    density += log_uniform(rng, 0.12, 0.9) * eosin[..., None] * hues[1]
    if rng.random() < 0.35:  # red blood cells
        blood = cv2.resize(layout(rng, width * 0.8, 0.3), shape[::-1], interpolation=0) > 0
        blood = blood * (texture(rng, 70, shape) > 0.3) * (1 - inside)
        density += rng.uniform(0.5, 1.4) * blood[..., None] * hues[2]
    if rng.random() < 0.12:  # an antibody makes some nuclei brown
        brown = chromatin * (_each(rng, ids, 1) > 1)
        density += brown[..., None] * (rng.uniform(1, 2.5) * hues[3] - 0.5 * hues[0])
    colors = blurred(rng.uniform(225, 255, 3) * np.exp(-density), rng.uniform(0.5, 1.2))
    return colors + rng.uniform(0, 4) * texture(rng, 1.5, shape)[..., None]


def empty(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Noise alone, perhaps unevenly lit, clipped at black or saved as a JPEG."""
    noise = texture(rng, rng.choice([1, 1, 1, 1.5, 2.5])) * log_uniform(rng, 0.5, 8)
    noise += rng.choice([-2, 0, 10, 10, 100]) + rng.choice([0, 0, 2, 10]) * texture(rng, 200)
    return jpeg(rng, noise) if rng.random() < 0.6 else noise.clip(0).round(), np.zeros(
        noise.shape, int
    )


def jpeg(rng: Rng, image: np.ndarray) -> np.ndarray:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))]
    saved = cv2.imencode(".jpg", image.clip(0, 255).round().astype(np.uint8), quality)[1]
    return cv2.imdecode(saved, cv2.IMREAD_UNCHANGED).astype(np.float32)


def add_clutter(rng: Rng, planes: np.ndarray, targets: np.ndarray) -> None:
    """Draw what is no blob on `planes`, whose blobs are about 1 high, and clear `targets` there."""
    side = len(planes)
    drawn = np.zeros((side, side), np.uint8)
    x, y = (int(at) for at in rng.integers(0, side - 20, 2))
    kind, level = rng.integers(5), rng.choice([-1, 1, 1]) * log_uniform(rng, 0.3, 10)
    if kind == 0:  # a scale bar with its caption
        thickness = int(rng.integers(2, 9))
        drawn[y : y + thickness, x : x + thickness * 7 + rng.integers(10, 60)] = 1
        if rng.random() < 0.6:
            caption = f"{rng.choice([5, 10, 20, 50, 100, 200])} um"
            cv2.putText(drawn, caption, (x, y - 4), 0, rng.uniform(0.3, 0.8), 1, thickness // 5 + 1)
    elif kind == 1:  # a frame, a strip, or what a mask leaves out
        np.rot90(drawn, rng.integers(4))[: int(log_uniform(rng, 1, side / 2))] = 1
        level *= rng.integers(2)
    elif kind == 2:  # a stuck row or column
        np.rot90(drawn, rng.integers(2))[y : y + rng.integers(1, 3)] = 1
    else:  # a field stop, or the wall of a dish
        radius = int(log_uniform(rng, 70, 400))
        centre = complex(x, y) + radius * np.exp(1j * rng.uniform(0, 7))
        place = int(centre.real), int(centre.imag)
        cv2.circle(drawn, place, radius, 1, -1 if kind == 3 else int(rng.integers(1, 9)))
        drawn = 1 - drawn if kind == 3 else drawn
        level = level * rng.integers(2) if kind == 3 else level / 2
    cover = blurred(drawn, 0.1 if kind < 3 else log_uniform(rng, 0.3, 2))
    planes *= 1 - cover[..., None]
    planes[..., 0] += level * cover
    targets[drawn > 0, :2] = 0
