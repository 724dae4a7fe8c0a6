"""The reader of masks from other programs, for analysis, editing, training and Slicer. See ``docs/masks.md``."""

MASK_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha", ".dcm", ".seg.dcm")
"""Of the formats that keep a mask in one file."""
