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
  - index.md
  - tour.md
  - Guides: [arrays.md, indexing.md, functions.md, segments.md, lists.md, list-statistics.md, records.md, keys.md, neighbors.md, per-segment.md, gradients.md, graph-networks.md, kernels.md, kernel-arrays.md, work-groups.md, debugging.md, random.md, gpus.md, arrow.md, integrations.md, dask.md, examples.md]
  - Reference: [api.md, kernel-language.md, runtime.md, limits.md, benchmarks.md]
  - Migrating: [migrating/awkward.md, migrating/pygpu.md, migrating/numba-cuda.md, migrating/numba-hsa.md, migrating/pytorch.md, migrating/torch-scatter.md, migrating/paddle.md, migrating/polars.md]
