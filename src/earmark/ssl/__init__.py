"""Semi-supervised learning: backbones, the teacher, its pseudo-labels and the student."""

import os

# Read when torch loads. By default its threads spin at length for each other, which on a busy machine slows training
# several times over.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
