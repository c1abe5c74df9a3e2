"""What the worker does. `kinds.py` says what carries out each kind of task."""
