"""Measure a backlit plate from subpixel edges: its size, fillets and hole. Needs scikit-image."""

import numpy as np
from scipy import ndimage
from skimage import measure

import shapefit as sf

MM_A_PIXEL = 0.05

# A made-up picture of a 16 × 10 mm plate with fillets of radius 1.5 mm and a hole of 4 mm.
# For a real one: image = skimage.io.imread("part.png", as_gray=True)
rows, columns = np.mgrid[:320, :420]
place = (columns - 210.3 + 1j * (rows - 160.6)) * np.exp(0.2j) * MM_A_PIXEL
beyond = np.hypot((abs(place.real) - 6.5).clip(0), (abs(place.imag) - 3.5).clip(0)) - 1.5
outside = np.maximum(beyond, 2 - abs(place - 3))
image = ndimage.gaussian_filter((0.5 + outside / MM_A_PIXEL).clip(0, 1), 1)
image += np.random.default_rng(0).normal(0, 0.01, image.shape)

# A blurred straight edge lies halfway between dark and bright.
dark, bright = np.percentile(image, [5, 95])
edges = [edge[:, ::-1] * MM_A_PIXEL for edge in measure.find_contours(image, (dark + bright) / 2)]
edges.sort(key=len, reverse=True)
outline, (hole,) = sf.segment([sf.Line, sf.Circle], edges)

sides = [fit for fit in outline if isinstance(fit.shape, sf.Line)]
fillets = [fit for fit in outline if isinstance(fit.shape, sf.Circle)]
sizes = [sf.derive(sf.distance, sides[k], sides[k + 2]) for k in range(2)]
for size in sizes:
    print(f"side to side {size.value:.4f} ± {size.stderr:.4f} mm")
for fit in fillets:
    print(f"fillet radius {fit.shape.radius:.3f} ± {fit.stderr['radius']:.3f} mm")
print(f"hole diameter {hole.shape.diameter:.4f} ± {2 * hole.stderr['radius']:.4f} mm")

assert np.allclose(sorted(size.value for size in sizes), [10, 16], atol=0.002)
assert np.allclose([fit.shape.radius for fit in fillets], [1.5] * 4, atol=0.01)
assert abs(hole.shape.diameter - 4) < 0.002
