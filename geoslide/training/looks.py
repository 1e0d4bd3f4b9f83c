"""How the same ground looks to another sensor, in another season or under another sky. Missing data stays black."""

import math

import cv2
import numpy as np

# What vegetation may turn into: autumn, dry grass, and sensors' casts.
TINTS = np.array(
    [[1.25, 0.95, 0.7], [1.2, 0.9, 0.9], [1.1, 1, 0.85], [0.75, 1.1, 1.05], [0.95, 0.95, 1.15], [1.15, 1.15, 0.6]]
)
GREENNESS = np.array([[-1.0, 2, -1]])
GREY = np.full((1, 3), 1 / 3)
SKYLIGHT = np.array([0.8, 0.95, 1.25])


def in_another_world(rgb: np.ndarray, has_landslides: bool, rng: np.random.Generator) -> np.ndarray:
    """Changes so strong that colour alone no longer tells a landslide."""
    valid = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) > 0
    image: np.ndarray = rgb.astype(np.float32) / 255
    if rng.random() < 0.35:
        image = with_other_vegetation(image, rng)
    if rng.random() < 0.25:
        image = under_low_sun(image, rng)
    if rng.random() < 0.1 and not has_landslides:  # cloud would hide what is labelled
        image = under_cloud(image, rng)
    if rng.random() < 0.15:
        image = coarsened(image, rng)
    image = cv2.transform(image, band_mixture(rng))
    if rng.random() < 0.35 and valid.sum() > 200:
        image = stretched(image, image[valid][::7], rng)
    image = image * np.exp(rng.normal(0, 0.08, 3)).astype(np.float32)
    return (image * 255).clip(1, 255).astype(np.uint8) * valid[..., None]


def with_other_vegetation(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grey = cv2.transform(image, GREY)
    greenness = cv2.transform(image, GREENNESS) / (3 * grey + 0.05)
    vegetation = (8 * greenness + rng.uniform(0, 0.4)).clip(0, 1)
    tint = rng.choice(TINTS) * np.exp(rng.normal(0, 0.07, 3)) * rng.uniform(0.85, 1.4)
    repainted = grey[..., None] * tint.astype(np.float32)
    return cv2.blendLinear(repainted, image, vegetation, 1 - vegetation)


def noise(shape: tuple[int, ...], cell: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth field with a spread of about 1, whose largest features are `cell` pixels wide."""
    height, width = shape[:2]
    field = np.zeros((height, width), np.float32)
    for octave in (1, 2, 4):
        size = [2 + math.ceil(side * octave / cell) for side in (height, width)]
        coarse = rng.standard_normal(size, np.float32)
        field += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) / octave
    return field


def under_low_sun(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Slopes that face away lie in blue shadow, behind haze, and a landslide goes on through it."""
    facing = noise(image.shape, rng.uniform(50, 200), rng) + rng.uniform(-0.2, 0.6)
    sunlight = (facing * rng.uniform(0.4, 1.5) + 0.4).clip(0, rng.uniform(1, 1.4))[..., None]
    skylight = (SKYLIGHT * rng.uniform(0.3, 0.6)).astype(np.float32)
    haze = (SKYLIGHT**2 * rng.uniform(0, 0.14)).astype(np.float32)
    return image * (skylight + sunlight * (1 - skylight)) + haze


def under_cloud(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    density = noise(image.shape, rng.uniform(20, 100), rng) - rng.uniform(0.3, 1.2)
    cover = (density * rng.uniform(1, 4)).clip(0, 1)
    shadow = np.roll(cover, rng.integers(-30, 30, 2), (0, 1))
    shaded = image * (1 - 0.6 * shadow)[..., None]
    cloud = cv2.cvtColor(0.85 + 0.1 * density, cv2.COLOR_GRAY2RGB)
    return cv2.blendLinear(cloud, shaded, cover, 1 - cover)


def coarsened(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a coarser sensor's pixels look once they are enlarged."""
    size = image.shape[1::-1]
    factor = rng.uniform(1.5, 3)
    small = cv2.resize(image, [math.ceil(side / factor) for side in size], interpolation=cv2.INTER_AREA)
    return cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)


def band_mixture(rng: np.random.Generator) -> np.ndarray:
    """Grey, another band order, bands that leak into each other, or no change."""
    kind = rng.random()
    if kind < 0.07:
        return np.tile(rng.dirichlet((3, 3, 3)), (3, 1))
    if kind < 0.2:
        return rng.permutation(np.eye(3))
    if kind < 0.55:
        return np.eye(3) + rng.normal(0, 0.12, (3, 3))
    return np.eye(3)


def stretched(image: np.ndarray, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For the bands together or for each, as users stretch. It often clips the scars to white."""
    axis = 0 if rng.random() < 0.5 else None
    low, high = np.percentile(sample, (rng.uniform(0, 2), rng.uniform(92, 100)), axis=axis).astype(np.float32)
    return (image - 0.9 * low) / np.maximum(high - 0.9 * low, 0.2)


def recoloured(rgb: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Saturation, black level, gamma, gain and haze, as another day would change them."""

    def change(low: float, high: float, count: int | None = None) -> np.ndarray:
        return strength * np.asarray(rng.uniform(low, high, count))

    saturation = 1 + change(-0.55, 0.5)
    black = change(-0.2, 0.12).clip(0)
    haze = change(-0.25, 0.35).clip(0)
    gamma = np.exp(change(-0.4, 0.4))
    gain = np.exp(change(-0.35, 0.35) + change(-0.1, 0.1, 3))
    levels = ((np.linspace(0, 1, 256)[:, None] - black) / (1 - black)).clip(0)
    levels = levels**gamma * gain * (1 - haze) + 0.7 * haze
    table = np.rint(levels.clip(0, 1) * 255).astype(np.uint8)[None]
    table[0, 0] = 0
    saturated = cv2.transform(rgb, np.eye(3) * saturation + (1 - saturation) / 3)
    return cv2.LUT(saturated, table)
