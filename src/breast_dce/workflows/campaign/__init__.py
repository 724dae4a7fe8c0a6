"""Annotation campaigns: readers work through a batch's results, each in a folder of their own. Nothing loads torch."""
