"""Register a result's first phase with us and with each peer that is installed, and judge all alike.

    pip install antspyx itk-elastix && pip install --no-deps fireants
    python benchmarks/registration.py RESULT [PEER...]

Images are in memory, and imports are not timed. elastix and FireANTs get the box around the breasts, as we do; ANTs
gets the whole image, as in the study. A lesion's volume is that of its enhancement above half its peak, against the
phase as scanned, each subtracted from the pre-contrast median there. Prints a JSON object.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import torch
from scipy import ndimage

import breast_dce
from breast_dce.core.grid import bounding_box
from breast_dce.imaging.registration.phases import MARGIN_MM, corrected
from breast_dce.measure.regions import lesion_regions


def elastix(pre, post, spacing_xyz_mm):
    """Its default B-spline settings: four resolutions, mutual information, a 10 mm grid."""
    import itk

    images = [itk.image_from_array(array) for array in (pre, post)]
    for image in images:
        image.SetSpacing(spacing_xyz_mm)
    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("bspline"))
    return itk.array_from_image(itk.elastix_registration_method(*images, parameter_object=settings)[0])


def fireants(pre, post, spacing_xyz_mm):
    """Greedy, by local correlation, on the CPU. It stops at half resolution, as the full one would take far longer."""
    import SimpleITK
    from fireants.io.image import BatchedImages, Image
    from fireants.registration.greedy import GreedyRegistration

    images = [SimpleITK.GetImageFromArray(array) for array in (pre, post)]
    for image in images:
        image.SetSpacing(spacing_xyz_mm)
    fixed, moving = (BatchedImages([Image(image, device="cpu")]) for image in images)
    registration = GreedyRegistration([8, 4, 2], [100, 50, 10], fixed, moving, cc_kernel_size=5, progress_bar=False)
    registration.optimize()
    with torch.no_grad():
        return registration.evaluate(fixed, moving)[0, 0].numpy()


def in_box(method, exam, breast):
    box = bounding_box(breast, MARGIN_MM / exam.grid.spacing_mm)
    pre, post = (np.ascontiguousarray(phase.array[box]) for phase in exam.phases)
    moved = exam.phases[1].array.copy()
    moved[box] = method(pre, post, exam.grid.spacing_mm[::-1].tolist())
    return moved


METHODS = {
    "unregistered": ("numpy", lambda exam, _: exam.phases[1].array),
    "ours": ("torch", lambda exam, breast: next(corrected(exam, breast, "fast"))[0]),
    "AffineFast": ("ants", lambda exam, breast: next(corrected(exam, breast, "ants"))[0]),
    "elastix": ("itk", lambda exam, breast: in_box(elastix, exam, breast)),
    "FireANTs": ("fireants", lambda exam, breast: in_box(fireants, exam, breast)),
}


def residue(pre, post, breast):
    """Worked out here, apart from the product's own estimate of it."""
    box = bounding_box(breast, 4)
    return float(np.maximum(ndimage.gaussian_filter(pre[box] - post[box], 1)[breast[box] > 0], 0).mean())


def lesion_voxels(pre, scanned, post, region):
    box, mask = region.widened(6)
    level = (np.median(pre[box][mask]) + np.percentile(scanned[box][mask], 90)) / 2
    # Smoothed, so that each method's own interpolation counts for little.
    pieces, _ = ndimage.label(ndimage.gaussian_filter(post[box], 1) > level)
    return np.bincount(pieces[pieces > 0], minlength=1).max()


def main(folder, names):
    analysis = breast_dce.read_analysis(folder)
    first = replace(analysis.exam.posts[0], array=analysis.raw_posts[0].astype(np.float32))
    exam, masks = replace(analysis.exam, phases=(analysis.exam.phases[0], first)), analysis.masks
    pre, lesion = exam.phases[0].array, lesion_regions(masks.lesions, masks.grid).get(1)
    figures = {}
    for name in ("unregistered", "ours", *names):
        library, method = METHODS[name]
        if not find_spec(library):
            continue
        if library == "itk":
            import_module(library).force_load()
        import_module("fireants.registration.greedy" if library == "fireants" else library)
        start = time.perf_counter()
        moved = method(exam, masks.breast)
        figures[name] = {"seconds": time.perf_counter() - start, "residue": residue(pre, moved, masks.breast)}
        if lesion:
            voxels = [lesion_voxels(pre, first.array, post, lesion) for post in (moved, first.array)]
            figures[name]["lesion_percent"] = float(100 * voxels[0] / voxels[1])
    return figures


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        found = main(sys.argv[1], sys.argv[2:] or list(METHODS)[2:])
    print(json.dumps(found))
