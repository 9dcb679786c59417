"""The command line: options, printing, and the one map from errors to exit codes."""
