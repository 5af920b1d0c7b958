"""Models that run on this machine: one embeds text for recall, one answers when no key is set."""

from local.catalogue import EMBEDDING_MODEL, EMBEDDING_WIDTH
from local.client import LocalModels
from local.protocol import Unavailable

__all__ = ["EMBEDDING_MODEL", "EMBEDDING_WIDTH", "LocalModels", "Unavailable"]
