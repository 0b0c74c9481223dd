"""One module for each table of docs/results.md. bench/results.py runs them."""
