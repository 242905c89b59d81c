"""An ONNX file: its graph, and how to feed and read it."""
