"""Whether a chat has a forgotten turn, which decides if its title is given, is found without reading it."""

from migrations.steps import create_index

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    create_index("turns", "chat_id", "forgotten")
