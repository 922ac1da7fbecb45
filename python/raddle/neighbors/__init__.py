"""Neighbour lists, from which graph, point-cloud and molecule programs start.

Each result is a ``Ragged`` of row numbers into the flat points. Results are exact, and the same on
every device.
"""

from raddle.neighbors._sampling import farthest_points, sample
from raddle.neighbors._search import knn, radius

__all__ = ["farthest_points", "knn", "radius", "sample"]
