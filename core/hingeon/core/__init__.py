"""What an ONNX model's predictions hinge on, as a plain library."""
