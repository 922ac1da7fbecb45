"""The GPU back end."""
