"""The networks in torch, and their way into and out of model files."""
