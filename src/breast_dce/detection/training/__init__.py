"""Training the candidate classifier on real and simulated dynamic exams with planted tumours."""
