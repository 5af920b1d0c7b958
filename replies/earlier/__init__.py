"""Earlier in this chat: what has left the window, given to the model as one block of text."""

from replies.earlier.block import NOTHING, Coverage, EarlierBlock, build, coverage
from replies.earlier.transcript import Transcripts, current_transcripts

__all__ = ["NOTHING", "Coverage", "EarlierBlock", "Transcripts", "build", "coverage", "current_transcripts"]
