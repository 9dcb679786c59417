"""Penalised GLM paths on coded rows. Arrays only: no files, specs or column names."""
