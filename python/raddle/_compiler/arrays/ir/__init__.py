"""The array IR: pure operations on whole arrays, in static single assignment form."""
