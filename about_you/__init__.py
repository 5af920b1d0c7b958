"""About you: the user's own lasting statements, which reach the model whatever the message is about.

`sentences` takes from a message what the user is saying themselves, `classifier` judges which of it lasts,
and `finding` stores that. `selection` chooses what a request gets, by `ranking` when not all of it fits.
`memory_questions` recognises a message that asks what is remembered.
"""
