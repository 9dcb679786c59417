"""Whole-process timings of enetcli, beside its peers and against itself. None of this runs under pytest."""
