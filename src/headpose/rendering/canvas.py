"""A camera, and the canvas on which it draws lit surfaces and their shadows."""

from dataclasses import dataclass

import cv2
import numpy as np

from headpose.rendering.light import Lighting
from headpose.rendering.paint import ramp
from headpose.rendering.raster import normals, rasterise
from headpose.rendering.surface import Strands, Surface

FAR = 50.0  # the depth of the empty canvas
NECK = np.array([[0], [-0.9], [-0.3]], np.float32)  # where the head turns on the shoulders
SHADOW_STEPS = [0.04, 0.08, 0.14, 0.22, 0.33, 0.48, 0.7]  # decimetres towards the lamp


@dataclass(frozen=True)
class Camera:
    rotation: np.ndarray  # (3, 3), from the head's frame to the camera's
    target: np.ndarray  # (3, 1), the point of the head's frame at the picture's centre
    distance: float
    zoom: float  # pixels to a decimetre at the target
    size: int  # pixels

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the column, row and depth of points. Shape: (3, N)."""
        screen = self.rotation @ (points - self.target)
        screen[:2] = screen[:2] * (self.zoom / np.maximum(1 + screen[2] / self.distance, 0.2))
        screen[:2] += (self.size - 1) / 2
        return screen


@dataclass(frozen=True)
class Shoulders:
    """How the torso is turned and moved in the head's frame."""

    rotation: np.ndarray  # (3, 3)
    shrug: np.ndarray  # (3, 1)

    def carry(self, points: np.ndarray, share: np.ndarray | float) -> np.ndarray:
        return points + share * (self.rotation @ (points - NECK + self.shrug) + NECK - points)


class Canvas:
    def __init__(self, camera: Camera, lighting: Lighting, shoulders: Shoulders | None = None) -> None:
        self.camera, self.lighting, self.shoulders = camera, lighting, shoulders
        # Red, green and blue times the cover, the cover, and the share of the light that the key lamp gives.
        self.layers = np.zeros((5, camera.size, camera.size), np.float32)
        self.depth = np.full((camera.size, camera.size), FAR, np.float32)

    def draw(self, surface: Surface) -> None:
        points = self.shoulders.carry(surface.points, surface.on_torso) if self.shoulders else surface.points
        screen = self.camera.project(points)
        screen[2] -= surface.slack
        fragments = rasterise(screen, surface.quads, self.depth)
        if not fragments.pixels.size:
            return
        normal = normals(points, surface.quads, surface.twins)
        diffuse, highlight, keyed = self.lighting.shade(surface, normal)
        vertices = [surface.texels, diffuse * surface.tint, highlight * surface.gloss, keyed]
        if surface.flow is not None:
            vertices.append(self.lighting.eye.T @ normal)
        values = fragments.interpolate(np.vstack(vertices, dtype=np.float32))

        _, rows, columns = surface.texture.shape
        column, row = (values[:2] + 0.5).astype(np.intp)
        texel = (row * columns + column).clip(0, rows * columns - 1)
        albedo = surface.texture.reshape(3, -1).take(texel, axis=1)
        sheen = 1.0 if surface.sheen is None else surface.sheen.take(texel)
        colour = self.lighting.reflectance(albedo) * values[2:5] + values[5] * sheen
        opacity = None if surface.opacity is None else surface.opacity.take(texel)
        if surface.flow is not None:
            opacity = ramp(values[7] + 0.2 * sheen, 0.3, 0.6) * (1 if opacity is None else opacity)

        for layer, drawn in zip(self.layers.reshape(5, -1), [*colour, 1.0, values[6]], strict=True):
            if opacity is not None:
                behind = layer.take(fragments.pixels)
                drawn = behind + (drawn - behind) * opacity
            layer[fragments.pixels] = drawn
        solid = slice(None) if opacity is None else opacity > 0.5
        self.depth.ravel()[fragments.pixels[solid]] = fragments.depth[solid] + surface.slack / 2

    def draw_strands(self, strands: Strands) -> None:
        """Draw the hairs that are mostly in sight."""
        screen = self.camera.project(strands.points.reshape(3, -1)).reshape(strands.points.shape)
        column, row = screen[:2].round().clip(0, self.camera.size - 1).astype(np.intp)
        seen = (screen[2] < self.depth[row, column] + 0.08).mean(axis=1) > 0.75
        lines = (16 * screen[:2, seen].transpose(1, 2, 0)).astype(np.int32, order="C")
        mask = np.zeros(self.depth.shape, np.uint8)
        cv2.polylines(mask, list(lines), False, 150, 1, cv2.LINE_AA, shift=4)
        pixels = np.flatnonzero(mask > 0)
        colour = np.vstack([0.7 * self.lighting.reflectance(strands.colour[:, 0]), [1]])
        layers = self.layers[:4].reshape(4, -1)
        layers[:, pixels] += (colour - layers[:, pixels]) * (mask.take(pixels) / 255)

    def finish(self) -> np.ndarray:
        """Cast the shadows. Return red, green and blue times the cover, then the cover: (4, size, size)."""
        half = (self.camera.size // 2,) * 2
        depth = cv2.resize(self.depth, half, interpolation=cv2.INTER_NEAREST_EXACT)
        keyed = cv2.resize(self.layers[4], half)
        light = (1 - 0.95 * keyed * self._shadow(depth)) * (1 - 0.6 * self._hollows(depth))
        self.layers[:3] *= cv2.resize(light, self.depth.shape)
        return self.layers[:4]

    def _shadow(self, depth: np.ndarray) -> np.ndarray:
        """March from each pixel towards the key lamp, and see whether a nearer surface is in the way."""
        zoom, side = self.camera.zoom / 2, len(depth)
        x, y, z = (self.camera.rotation @ self.lighting.directions[:, 0]).tolist()
        reach, margin = max(np.hypot(x, y), 0.05), int(zoom * SHADOW_STEPS[-1]) + 1
        padded = cv2.copyMakeBorder(depth, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        shadow = np.zeros(depth.shape, bool)
        for step in SHADOW_STEPS:
            left, top = (margin + round(zoom * step * axis / reach) for axis in (x, y))
            gap = depth - padded[top : top + side, left : left + side] + float(step * z / reach)
            shadow |= (gap > 0.06) & (gap < 0.7)
        return cv2.GaussianBlur(shadow.astype(np.float32), (9, 9), self.lighting.softness)

    def _hollows(self, depth: np.ndarray) -> np.ndarray:
        """Return how far each pixel lies behind those around it, from 0 to 1."""
        solid, window = (depth < FAR).astype(np.float32), (int(self.camera.zoom / 8) * 2 + 1,) * 2
        around = cv2.blur(depth * solid, window) / (cv2.blur(solid, window) + 1e-4)
        return cv2.blur(ramp((depth - around) * solid, 0.03, 0.4), (3, 3))
