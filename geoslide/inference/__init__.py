"""The model file, the graphs derived from it and the ONNX Runtime session."""
