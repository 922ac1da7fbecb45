"""The public functions on dense arrays, one topic a file. `raddle/__init__.py` exports them."""
