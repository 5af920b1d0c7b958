"""Answers that repeat something forgotten, deleted or binned, and would carry it back to a model.

`causes` names what was taken away, `tracing` finds the answers that were shown it, `matching` and
`translations` judge which of them repeat it, and `withholding` keeps those from models.
`step_texts` extends that to an answer's tool calls and code.
"""
