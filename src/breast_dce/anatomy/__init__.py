"""Tissue segmentation, and what follows from it: the breasts, their sides and nipples, the chest wall and FGT."""
