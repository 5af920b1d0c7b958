"""Whether a call that leaves this server carries something from the user's memory."""
