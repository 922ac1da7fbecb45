site_name: raddle
site_description: Arrays for irregular data
strict: true
use_directory_urls: false
hooks: [scripts/api_reference.py]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
theme:
  name: material
  font: false
  palette: {primary: deep orange, accent: deep orange}
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - Start: [index.md, tour.md, examples.md]
  - Arrays: [numpy.md, arrays.md, indexing.md, functions.md, random.md]
  - Groups and lists: [segments.md, keys.md, lists.md, list-statistics.md, records.md, neighbors.md]
  - Programs over groups: [per-segment.md, gradients.md]
  - Kernels: [kernels.md, kernel-arrays.md, work-groups.md, debugging.md, kernel-speed.md, kernel-language.md]
  - GPUs: [gpus.md, gpu-costs.md, c-kernels.md]
  - Other libraries: [arrow.md, dask.md, integrations.md, graph-networks.md]
  - Migrating:
      - migrating/awkward.md
      - migrating/polars.md
      - migrating/torch-scatter.md
      - migrating/pooling.md
      - migrating/pytorch.md
      - migrating/paddle.md
      - migrating/numba-cuda.md
      - migrating/numba-hsa.md
      - migrating/pygpu.md
  - Reference: [api.md, runtime.md, limits.md, benchmarks.md]
