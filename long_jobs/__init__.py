"""Deletions and undos that may be too large for one request. Imports have their own `transfer.jobs`."""
