"""The run directory: stages that appear whole, their manifests, and the lock that guards them."""
