"""Gradients of an ONNX graph, which onnxruntime cannot give.

`route` finds the nodes between the attributed tensors and the output, and `taps` has onnxruntime
compute all that those nodes read. `network` interprets them with JAX, and `paths` and `rules`
differentiate them. JAX is optional and slow to load, so the last three, `operators` and
`backend` are imported only where they are used. `forward` runs convolutions without it.
"""
