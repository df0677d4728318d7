"""One module for each trace."""
