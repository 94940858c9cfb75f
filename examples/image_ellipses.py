"""Fit an ellipse to every blob in an image. Needs OpenCV."""

import cv2
import numpy as np

import shapefit as sf

blobs = [sf.Ellipse((80, 70), (50, 25), 0.4), sf.Ellipse((220, 120), (60, 45), 2.0)]
image = np.zeros((200, 300), np.uint8)
for blob in blobs:
    cv2.ellipse(image, blob.to_opencv(), 255, -1)
image[190, 10] = 255  # a speck, which fits no ellipse

contours, _ = cv2.findContours(image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
fits = sf.fit_many(sf.Ellipse, contours)
for index in np.flatnonzero(fits.ok):
    ellipse = fits[index].shape
    print(f"center {ellipse.center.round(1)}, semi-axes {ellipse.semi_axes.round(1)}")
    assert any(np.allclose(ellipse.semi_axes, blob.semi_axes, atol=1) for blob in blobs)
assert fits.ok.sum() == 2
