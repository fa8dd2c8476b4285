"""Cross-validation of the whole job."""
