"""Many scenes into one inventory."""
