"""What uploads are about: topic vectors, the lookup that votes on them, and the clusters among them."""
