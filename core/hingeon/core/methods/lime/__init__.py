"""LIME (Ribeiro, Singh and Guestrin 2016), with the `lime` package's kernels and penalties."""

from hingeon.core.methods.lime.method import METHOD

__all__ = ["METHOD"]
