"""Films are opened in processes of their own, so that a bad file cannot take the build down.

The workers also spread decoding and geometry over the cores. They load no network and write no
file: for a network's output they ask the build, which can then share weights and fill batches.
"""
