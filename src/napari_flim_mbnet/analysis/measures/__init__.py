"""One file for each family of measures. `analysis.measurements` puts them into a table."""
