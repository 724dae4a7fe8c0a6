"""Labels from the English text of radiology and pathology reports."""
