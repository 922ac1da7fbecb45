"""Tests of the array itself: creation, views, copies, casts, joining and 0-d results."""
