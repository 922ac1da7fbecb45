"""Conversion between raddle's arrays and other forms: NumPy, Arrow, pandas, lists and text."""
