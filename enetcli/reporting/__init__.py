"""One HTML page about a finished run. Python works out the figures and the geometry; the templates hold all markup."""
