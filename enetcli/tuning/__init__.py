"""Folds, grids, losses and selection, and the one way of fitting that cv and refit share."""
