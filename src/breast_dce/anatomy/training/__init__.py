"""Training the tissue segmenter on a few labelled scans, which are varied at random to stand for many."""
