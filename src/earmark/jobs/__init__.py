"""The stages on Ray, and the run that orders them."""
