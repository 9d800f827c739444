import numpy as np


def erode(image, radius):
    """The darkest pixel of each square neighbourhood. The border is left as it is."""
    height, width = image.shape
    result = image.copy()
    for row in range(radius, height - radius):
        for col in range(radius, width - radius):
            darkest = image[row, col]
            for r in range(row - radius, row + radius + 1):
                for c in range(col - radius, col + radius + 1):
                    if image[r, c] < darkest:
                        darkest = image[r, c]
            result[row, col] = darkest
    return result


def julia(counts, height, width, c_real, c_imag, limit):
    """Fill `counts` with the number of steps that each point takes to escape."""
    for i in range(height):
        for j in range(width):
            x = 3.0 * j / width - 1.5
            y = 2.0 * i / height - 1.0
            n = 0
            while x * x + y * y <= 4.0 and n < limit:
                x, y = x * x - y * y + c_real, 2.0 * x * y + c_imag
                n += 1
            counts[i, j] = n


def dither(grey):
    """Black and white pixels by Floyd and Steinberg's error diffusion. `grey` is overwritten."""
    rows, cols = grey.shape
    out = np.zeros((rows, cols), dtype=np.uint8)
    for y in range(rows):
        for x in range(cols):
            new = 1.0 if grey[y, x] > 0.5 else 0.0
            error = grey[y, x] - new
            out[y, x] = int(255 * new)
            if x + 1 < cols:
                grey[y, x + 1] += error * 7 / 16
            if y + 1 < rows:
                if x > 0:
                    grey[y + 1, x - 1] += error * 3 / 16
                grey[y + 1, x] += error * 5 / 16
                if x + 1 < cols:
                    grey[y + 1, x + 1] += error / 16
    return out
