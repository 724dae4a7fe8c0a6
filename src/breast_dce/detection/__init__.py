"""From the detectors' heat to marks: candidates, their classifier and their outlines."""
