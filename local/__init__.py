"""Models that run on this machine: one embeds text for recall, one answers when no key is set."""

from local.catalog import EMBEDDING_MODEL

__all__ = ["EMBEDDING_MODEL"]
