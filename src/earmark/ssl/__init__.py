"""Semi-supervised learning: backbones, the teacher, its pseudo-labels and the student."""
