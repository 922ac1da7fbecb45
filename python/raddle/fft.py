"""raddle has no Fourier transforms. This module exists so that importing it says what to use."""

from raddle._everyday.missing import missing_name

raise ImportError(str(missing_name("raddle", "fft")), name=__name__)
