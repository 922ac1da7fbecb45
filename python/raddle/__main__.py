"""``python -m raddle`` prints the version, SIMD level, thread count and devices."""

import raddle as rd
from raddle._raddle import _search_gpus

print(f"raddle {rd.__version__}")
print(f"SIMD:    {rd.get_simd_level()} (available: {', '.join(rd.simd_levels())})")
print(f"threads: {rd.get_num_threads()}")
print(f"devices: {', '.join(map(str, rd.devices()))}")
for line in _search_gpus():
    print(f"  {line}")
