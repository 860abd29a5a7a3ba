"""Draws on RGB frames. Pillow makes each label once, and a frame gets only array copies."""

from contextlib import suppress
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from otif.records.frames import Size

_DARK, _LINE_COLOUR = "#10171f", "#ffe14d"
_OVERSAMPLING = 2


class Overlay:
    def __init__(self, size: Size) -> None:
        self._size, self._text_px = size, max(12, round(max(size) / 80))
        self._tag, self._panel = lru_cache(512)(self._draw_tag), lru_cache(1)(self._draw_panel)
        self._lines = lru_cache(1)(self._draw_lines)

    def lines(self, frame: NDArray[np.uint8], lines: tuple[tuple[str, complex, complex], ...]) -> None:
        """Each has a name, and an arrow that points forward."""
        places, kept, added = self._lines(lines)
        levels = frame.reshape(-1)
        levels[places] = (levels[places] * kept + added) >> 8

    def box(self, frame: NDArray[np.uint8], box: list[int], colour: str, text: str | None) -> None:
        left, top, right, bottom = box
        inside, rgb, width = frame[top:bottom, left:right], ImageColor.getrgb(colour), 2 if text else 1
        inside[:width] = inside[-width:] = inside[:, :width] = inside[:, -width:] = rgb
        if text:
            tag = self._tag(text, colour)
            _paste(frame, tag, left, max(0, top - len(tag)))

    def panel(self, frame: NDArray[np.uint8], title: str, rows: tuple[tuple[str, str, int], ...]) -> None:
        """A row is a colour, a name and a count."""
        _paste(frame, self._panel(title, rows), 0, 0)

    def _draw_tag(self, text: str, colour: str) -> NDArray[np.uint8]:
        font = _font(round(0.8 * self._text_px))
        image = Image.new("RGB", (round(font.getlength(text)) + 6, self._text_px + 1), colour)
        ImageDraw.Draw(image).text((3, image.height / 2), text, _DARK, font, "lm")
        return np.asarray(image)

    def _draw_panel(self, title: str, rows: tuple[tuple[str, str, int], ...]) -> NDArray[np.uint8]:
        step = min(round(1.3 * self._text_px), max(8, self._size.height // (len(rows) + 2)))
        font = _font(round(step / 1.3))
        width = (
            round(max([font.getlength(title), *(font.getlength(f"{name} 00000") for _, name, _ in rows)]))
            + 2 * step
        )
        image = Image.new("RGB", (min(width, self._size.width // 2), round((len(rows) + 1.5) * step)), _DARK)
        draw = ImageDraw.Draw(image)
        draw.text((step / 2, 0.75 * step), title, "white", font, "lm")
        for row, (colour, name, count) in enumerate(rows):
            y = (row + 1.75) * step
            draw.circle((0.75 * step, y), step / 4, colour)
            draw.text((1.3 * step, y), name, "white", font, "lm")
            draw.text(
                (image.width - step / 2, y),
                str(count),
                "white",
                font,
                "rm",
                stroke_width=3,
                stroke_fill=_DARK,
            )
        return np.asarray(image)

    def _draw_lines(
        self, lines: tuple[tuple[str, complex, complex], ...]
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The bytes of a frame that are touched, and how each is blended."""
        image = Image.new("RGBA", (_OVERSAMPLING * self._size.width, _OVERSAMPLING * self._size.height))
        draw, unit = ImageDraw.Draw(image), _OVERSAMPLING * self._text_px
        for name, *ends in lines:
            start, end = (_OVERSAMPLING * place for place in ends)
            middle, along = (start + end) / 2, (end - start) / abs(end - start) * unit
            draw.line([(p.real, p.imag) for p in (start, end)], _LINE_COLOUR, max(5, unit // 5))
            draw.polygon(
                [(p.real, p.imag) for p in middle + along * np.array([-0.4, 0.4, 0.8j])], _LINE_COLOUR
            )
            place = (middle.real, max(middle.imag - unit, unit / 2))
            draw.text(place, name, "white", _font(unit), "mm", stroke_width=unit // 8, stroke_fill=_DARK)
        pixels = np.asarray(image.reduce(_OVERSAMPLING)).reshape(-1, 4)
        touched = np.flatnonzero(pixels[:, 3])
        rgb, alpha = pixels[touched, :3].ravel(), pixels[touched, 3].repeat(3).astype(np.uint16)
        return (3 * touched[:, None] + np.arange(3)).ravel(), 256 - alpha, rgb * alpha


def _paste(frame: NDArray[np.uint8], patch: NDArray[np.uint8], left: int, top: int) -> None:
    target = frame[top : top + patch.shape[0], left : left + patch.shape[1]]
    target[:] = patch[: target.shape[0], : target.shape[1]]


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has few letters beyond English, so it comes last."""
    for name in ("DejaVuSans.ttf", "LiberationSans-Regular.ttf", "Arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size_px)
    return ImageFont.load_default(size_px)
