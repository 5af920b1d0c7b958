"""Answers that repeat something forgotten, deleted or binned, and would carry it back to a model.

`removed_items` names what was taken away, `tracing` finds the answers that were shown it, `matching` and
`cross_language` judge which of them repeat it, and `withholding` keeps those from models.
`step_texts` extends that to an answer's tool calls and code.
"""
