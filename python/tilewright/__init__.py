"""The stock kernels of tilewright. `tilewright.torch` has them as PyTorch operations."""
