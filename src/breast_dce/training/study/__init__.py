"""The published recipes of the lesion study (Perschy 2023)."""
