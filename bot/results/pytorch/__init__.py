"""All that is particular to PyTorch's CI: its names, its reports' layout and its logs."""
