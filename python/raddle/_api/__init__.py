"""The public functions that are written in Python, one topic a file. ``raddle`` exports them."""
