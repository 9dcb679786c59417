"""Cross-validated elastic-net GLMs with a record that can be audited."""
