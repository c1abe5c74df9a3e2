"""A branch's history to its breakages, and the search for the commit behind one."""
