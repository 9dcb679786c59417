"""What is watched from one run to the next: drift, gates, and looks at the test rows."""
