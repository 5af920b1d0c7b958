"""Bringing history in and taking it away. `docs/import-export.md` describes the formats.

An import is a pipeline: `archive` finds the files, `json_records` streams their JSON, one of `readers`
makes each record a `ChatRecord`, and `writer` stores it.
"""
