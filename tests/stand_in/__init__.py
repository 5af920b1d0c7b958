"""A strict, scripted model service that both real SDKs reach over loopback HTTP."""

from tests.stand_in.script import CUT, Fail, Finish, Http, Received, Thought
from tests.stand_in.server import StandIn

__all__ = ["CUT", "Fail", "Finish", "Http", "Received", "StandIn", "Thought"]
