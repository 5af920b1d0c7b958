"""A strict, scripted model service that both real SDKs reach over loopback HTTP."""

from tests.stand_in.script import CUT, Call, Fail, Finish, Http, Image, Received, RunCode, Thought
from tests.stand_in.server import StandIn

__all__ = ["CUT", "Call", "Fail", "Finish", "Http", "Image", "Received", "RunCode", "StandIn", "Thought"]
