"""A fitted model: its terms and coefficients, scoring, and model.json. Needs no compiled code."""
