"""Every way in which the outside starts something."""
