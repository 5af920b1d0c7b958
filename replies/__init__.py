"""Running a reply: its queue, its prompt, its checkpoints and those who watch it."""
