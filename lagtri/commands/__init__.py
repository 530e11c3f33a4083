"""The work behind the commands of cli.py. Each file loads only the libraries that its commands need."""
