"""`init`: a first spec from a data file, with the reason for each choice."""
