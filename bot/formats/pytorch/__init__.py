"""What only PyTorch's CI writes."""
