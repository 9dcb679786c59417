"""The four levels of `verify-run`: files, design, optimal and numbers."""
