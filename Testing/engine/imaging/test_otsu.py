import numpy as np

from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX
from breast_dce.imaging.otsu import otsu_mask


def test_the_otsu_mask_has_the_published_chest_line():
    image = np.zeros((1, 100, 120), np.float32)
    image[:, 30:] = 100
    image[:, 10:, 10:40] = 100
    labels = otsu_mask(image)[0]
    # Dilation moves the skin from row 30 to 27. The line lies 120 / 20 rows behind, is flat for 120 / 6 columns, and
    # then falls by 1.5 rows a column.
    assert np.flatnonzero(labels[:, 60] == OTSU_BREAST).tolist() == list(range(27, 33))
    assert (labels[:, 79] == OTSU_THORAX).argmax() == 33
    assert (labels[:, 99] == OTSU_THORAX).argmax() == 33 + 30
    assert (labels[:, 20] == OTSU_BREAST).argmax() == 7
