"""Shows that replay fails wrong ports; see bench/mutate.py."""
