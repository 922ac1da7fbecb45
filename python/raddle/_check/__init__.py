"""``python -m raddle check``, which tests devices against the CPU from the installed package alone.

``command`` has ``passes`` run the ``cases`` on each device. For each pass, ``supervision`` watches
a ``worker`` process, which applies ``comparison`` to each case. ``report`` formats the outcome.
Only workers load a GPU driver, so the report appears even if a driver crashes or hangs.
"""
