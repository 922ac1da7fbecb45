"""Draws the Mandelbrot set to mandelbrot.png, on the default device. It needs Pillow."""

import math
from typing import Any

import numpy as np
import raddle as rd
from PIL import Image

STEPS = 300


@rd.vectorize
def escape_time(cx: float, cy: float) -> int:
    x = y = 0.0
    for step in range(STEPS):
        if x * x + y * y > 4:
            return step
        x, y = x * x - y * y + cx, 2 * x * y + cy
    return STEPS


@rd.kernel
def paint(picture: Any, times: Any) -> None:
    row, column = rd.global_id(0), rd.global_id(1)
    phase = math.log(1 + times[row, column])
    for channel in range(3):
        shade = 128 + 127 * math.sin(1.7 * phase - 0.6 * channel + 3.6)
        picture[row, column, channel] = shade if times[row, column] < STEPS else 0


def with_numpy(cx: Any, cy: float) -> Any:
    x, y, times = 0 * cx, 0 * cx, np.zeros(len(cx), int)
    with np.errstate(all="ignore"):
        for _ in range(STEPS):
            times += x * x + y * y <= 4
            x, y = x * x - y * y + cx, 2 * x * y + cy
    return times


if __name__ == "__main__":
    xs, ys = np.linspace(-2.2, 0.8, 1500), np.linspace(-1.2, 1.2, 1200)
    times = escape_time(xs, ys[:, None])
    picture = np.empty((*times.shape, 3), np.uint8)
    paint.forall(times.shape)(picture, times)
    Image.fromarray(picture).save("mandelbrot.png")
    np.testing.assert_array_equal(times[400], with_numpy(xs, ys[400]))
    print(f"Drew mandelbrot.png on {times.device}; row 400 agrees with NumPy")
