"""Training on an NVIDIA GPU. Only this package imports PyTorch and Triton."""
