"""Making sense of PyTorch's CI: its names, its reports' layout and its logs."""
