import logging

import pytest
from sqlalchemy import select

from database import db
from models import Attachment, Project, Turn
from parts import Thought
from tests.servers import files_holding
from tests.transfer.chat_clients.samples import KEY


@pytest.fixture
def bring(bring, app, caplog):
    """Also checks that no API key is kept, and that the same file adds nothing the second time."""

    def checked(content, name="backup"):
        with caplog.at_level(logging.DEBUG):
            report, again = bring(content, name), bring(content, name)
        assert (again.new_chats, again.extended_chats, again.new_turns, again.attachments) == (0, 0, 0, 0)
        assert KEY not in caplog.text + str(report)
        assert not files_holding(app.config["SETTINGS"].data_dir, KEY)
        return report

    return checked


@pytest.fixture
def answer(app):
    """Gives what is stored about the turn that has this answer."""

    def answer(text):
        with app.app_context():
            turn = db.session.scalars(select(Turn).filter_by(answer=text)).one()
            files = db.session.scalars(select(Attachment).filter_by(turn_id=turn.id))
            project = turn.chat.project_id and db.session.get(Project, turn.chat.project_id)
            return {
                "model": turn.model,
                "time": turn.created_at,
                "status": turn.status,
                "thought": "".join(part.text for part in turn.parts if isinstance(part, Thought)),
                "files": [(file.name, file.generated, file.path.read_bytes()) for file in files],
                "instructions": turn.chat.instructions,
                "pinned": turn.chat.pinned,
                "project": project and (project.name, project.instructions),
            }.items()

    return answer
