"""Cross-validation of the whole job and of recipes, and its reports."""
