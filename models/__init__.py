"""The shipped model files, installed as the package `geoslide_models`."""
