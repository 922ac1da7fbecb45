"""Arrays and ``Ragged`` to and from Arrow's columns. The extension moves the buffers."""
