"""Turns users' files into what a model takes: text, and images of a size and type that all of them read."""
