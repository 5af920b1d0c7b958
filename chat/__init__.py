"""What users do with chats: ask, reply, branch, attach, remember and forget."""
