"""The parts of a report, as blocks."""
