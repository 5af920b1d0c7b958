"""OpenAI's protocol for chat completions, answered by any of our providers with the user's memory added."""
