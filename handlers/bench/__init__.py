"""Running a benchmark command on two sides in turn, for `paritybot bench`."""
